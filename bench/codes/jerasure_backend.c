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

static bool code_stripe(const struct coding *coding, int *matrix, int *erasures, uint8_t *stripe)
{
    int k = (int)coding->code.data;
    int m = (int)coding->code.parity;
    int bytes = (int)coding->batch.chunk_bytes;
    char *chunks[MAX_CODE_WIDTH];
    for (int i = 0; i < k + m; i++)
        chunks[i] = (char *)stripe + (size_t)i * coding->batch.chunk_bytes;

    if (erasures[0] < k)
        return jerasure_matrix_decode(k, m, WORD_BITS, matrix, FIRST_PARITY_IS_XOR, erasures,
                                      chunks, &chunks[k], bytes) == 0;
    if (coding->is_raid6)
        return reed_sol_r6_encode(k, WORD_BITS, chunks, &chunks[k], bytes) == 1;
    jerasure_matrix_encode(k, m, WORD_BITS, matrix, chunks, &chunks[k], bytes);
    return true;
}

int jerasure_backend(const struct coding *coding, struct stopwatch *watch, struct error *error)
{
    int k = (int)coding->code.data;
    int m = (int)coding->code.parity;
    int *matrix = must_have(coding->is_raid6 ? reed_sol_r6_coding_matrix(k, WORD_BITS)
                                             : reed_sol_vandermonde_coding_matrix(k, m, WORD_BITS));
    int erasures[MAX_CODE_WIDTH + 1];
    int *erasure = erasures;
    for (int i = 0; i < k + m; i++)
        if (coding->wanted >> i & 1)
            *erasure++ = i;
    *erasure = -1;

    bool is_coded = true;
    while (is_coded && stopwatch_wants_run(watch))
        for (size_t i = 0; is_coded && i < coding->batch.count; i++)
            is_coded = code_stripe(coding, matrix, erasures, coding->batch.stripes[i]);
    free(matrix);
    return is_coded ? 0 : error_set(error, -EINVAL, "Jerasure refused a stripe");
}
