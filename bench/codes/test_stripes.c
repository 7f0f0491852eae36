#include "test_stripes.h"

#include "../workload/splitmix.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int test_stripes_open(struct test_stripes *data, struct code code, size_t count, size_t chunk_bytes,
                      struct error *error)
{
    size_t stripe_bytes = (code.data + code.parity) * chunk_bytes;
    size_t bytes = page_ceil(count * stripe_bytes);
    *data = (struct test_stripes){
        .stripe_bytes = stripe_bytes,
        .memory = aligned_alloc(PAGE_BYTES, bytes),
        .expected = malloc(bytes),
        .stripes = calloc(count, sizeof *data->stripes),
    };
    if (!data->memory || !data->expected || !data->stripes)
        return error_set(error, -ENOMEM, "out of memory: lower --batch");
    data->batch = (struct batch){data->stripes, count, chunk_bytes};
    for (size_t i = 0; i < count; i++)
        data->stripes[i] = data->memory + i * stripe_bytes;
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t))
        memcpy(data->memory + offset, &(uint64_t){splitmix64(offset)}, sizeof(uint64_t));

    struct coder *coder;
    int status = coder_open(code, CODER_CPU, &coder, error);
    if (status < 0)
        return status;
    coder_encode(coder, data->batch);
    coder_close(coder);
    memcpy(data->expected, data->memory, bytes);
    return 0;
}

void test_stripes_close(struct test_stripes *data)
{
    free(data->stripes);
    free(data->expected);
    free(data->memory);
}

void test_stripes_erase(struct test_stripes *data, uint32_t chunks)
{
    size_t chunk_bytes = data->batch.chunk_bytes;
    for (size_t i = 0; i < data->batch.count; i++)
        for (uint32_t rest = chunks; rest; rest &= rest - 1)
            memset(data->stripes[i] + (size_t)__builtin_ctz(rest) * chunk_bytes, 0, chunk_bytes);
}

bool test_stripes_are_right(const struct test_stripes *data, uint32_t chunks)
{
    size_t chunk_bytes = data->batch.chunk_bytes;
    for (size_t i = 0; i < data->batch.count; i++) {
        for (uint32_t rest = chunks; rest; rest &= rest - 1) {
            size_t offset = i * data->stripe_bytes + (size_t)__builtin_ctz(rest) * chunk_bytes;
            if (memcmp(data->memory + offset, data->expected + offset, chunk_bytes) != 0)
                return false;
        }
    }
    return true;
}
