#include "test_stripes.h"

#include "base/units.h"
#include "../workload/splitmix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int specimen_open(struct specimen *specimen, struct code code, size_t count, size_t chunk_bytes,
                  struct error *error)
{
    size_t stripe_bytes = (code.data + code.parity) * chunk_bytes;
    size_t bytes = page_ceil(count * stripe_bytes);
    *specimen = (struct specimen){
        .stripe_bytes = stripe_bytes,
        .memory = aligned_alloc(PAGE_BYTES, bytes),
        .expected = malloc(bytes),
        .stripes = calloc(count, sizeof *specimen->stripes),
    };
    if (!specimen->memory || !specimen->expected || !specimen->stripes)
        return error_set(error, -ENOMEM, "out of memory: lower --batch");
    specimen->batch = (struct batch){specimen->stripes, count, chunk_bytes};
    for (size_t i = 0; i < count; i++)
        specimen->stripes[i] = specimen->memory + i * stripe_bytes;
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t))
        memcpy(specimen->memory + offset, &(uint64_t){scramble(offset)}, sizeof(uint64_t));

    struct coder *coder;
    int status = coder_open(code, CODER_CPU, &coder, error);
    if (status < 0)
        return status;
    coder_encode(coder, specimen->batch);
    coder_close(coder);
    memcpy(specimen->expected, specimen->memory, bytes);
    return 0;
}

void specimen_close(struct specimen *specimen)
{
    free(specimen->stripes);
    free(specimen->expected);
    free(specimen->memory);
}

void specimen_erase(struct specimen *specimen, uint32_t chunks)
{
    size_t chunk_bytes = specimen->batch.chunk_bytes;
    for (size_t i = 0; i < specimen->batch.count; i++)
        for (uint32_t rest = chunks; rest; rest &= rest - 1)
            memset(specimen->stripes[i] + (size_t)__builtin_ctz(rest) * chunk_bytes, 0,
                   chunk_bytes);
}

bool specimen_is_right(const struct specimen *specimen, uint32_t chunks)
{
    size_t chunk_bytes = specimen->batch.chunk_bytes;
    for (size_t i = 0; i < specimen->batch.count; i++) {
        for (uint32_t rest = chunks; rest; rest &= rest - 1) {
            size_t offset = i * specimen->stripe_bytes + (size_t)__builtin_ctz(rest) * chunk_bytes;
            if (memcmp(specimen->memory + offset, specimen->expected + offset, chunk_bytes) != 0)
                return false;
        }
    }
    return true;
}
