/* Jerasure's Reed-Solomon codes, used as its manual shows. */
#include "backend.h"

#include "base/stop.h"

#include <errno.h>
#include <jerasure.h>
#include <jerasure/reed_sol.h>
#include <stdlib.h>

enum {
    WORD_BITS = 8,
    /* Both matrices have that, and it lets Jerasure recover one chunk by XOR alone. */
    FIRST_PARITY_IS_XOR = 1,
};

struct jerasure {
    const struct coding *coding;
    int *matrix;
    int erasures[MAX_CODE_WIDTH + 1]; /* Ends with -1. */
};

static int open_jerasure(const struct coding *coding, void **state, struct error *error)
{
    (void)error;
    int k = (int)coding->code.data;
    int m = (int)coding->code.parity;
    struct jerasure *jerasure = must_have(malloc(sizeof *jerasure));
    jerasure->coding = coding;
    jerasure->matrix =
        must_have(coding->is_raid6 ? reed_sol_r6_coding_matrix(k, WORD_BITS)
                                   : reed_sol_vandermonde_coding_matrix(k, m, WORD_BITS));
    int *erasure = jerasure->erasures;
    for (int i = 0; i < k + m; i++)
        if (coding->wanted >> i & 1)
            *erasure++ = i;
    *erasure = -1;
    *state = jerasure;
    return 0;
}

static bool code_stripe(struct jerasure *jerasure, uint8_t *stripe)
{
    const struct coding *coding = jerasure->coding;
    int k = (int)coding->code.data;
    int m = (int)coding->code.parity;
    int bytes = (int)coding->batch.chunk_bytes;
    char *chunks[MAX_CODE_WIDTH];
    for (int i = 0; i < k + m; i++)
        chunks[i] = (char *)stripe + (size_t)i * coding->batch.chunk_bytes;

    if (jerasure->erasures[0] < k)
        return jerasure_matrix_decode(k, m, WORD_BITS, jerasure->matrix, FIRST_PARITY_IS_XOR,
                                      jerasure->erasures, chunks, &chunks[k], bytes) == 0;
    if (coding->is_raid6)
        return reed_sol_r6_encode(k, WORD_BITS, chunks, &chunks[k], bytes) == 1;
    jerasure_matrix_encode(k, m, WORD_BITS, jerasure->matrix, chunks, &chunks[k], bytes);
    return true;
}

static int run_jerasure(void *state, struct error *error)
{
    struct jerasure *jerasure = state;
    for (size_t i = 0; i < jerasure->coding->batch.count; i++)
        if (!code_stripe(jerasure, jerasure->coding->batch.stripes[i]))
            return error_set(error, -EINVAL, "Jerasure refused a stripe");
    return 0;
}

static void close_jerasure(void *state)
{
    struct jerasure *jerasure = state;
    free(jerasure->matrix);
    free(jerasure);
}

const struct backend jerasure_backend = {
    .has_own_parities = true,
    .open = open_jerasure,
    .run = run_jerasure,
    .close = close_jerasure,
};
