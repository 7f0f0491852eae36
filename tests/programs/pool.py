import hashlib
import multiprocessing
import random

generator = random.Random(2)
records = [generator.randbytes(1000) for _ in range(240_000)]


def digest_share(first):
    digest = hashlib.sha256()
    for index in range(first, first + 30_000):
        records[index] = records[index][::-1]
        digest.update(records[index])
    return digest.hexdigest()


with multiprocessing.get_context("fork").Pool(2) as pool:
    print("\n".join(pool.map(digest_share, range(0, len(records), 30_000))))

# What the workers changed was their own copy.
print(digest_share(0))
