import hashlib

import numpy

generator = numpy.random.default_rng(1)
left = generator.integers(0, 1 << 40, 12_000_000)
right = generator.integers(0, 1 << 40, 12_000_000)
total = numpy.cumsum(left ^ right)
blocks = numpy.sort(left.reshape(-1, 4000), axis=1)
for array in (total, blocks, right[::-1].copy()):
    print(hashlib.sha256(array).hexdigest())
