#include "coder/coding_matrix.h"

#include <assert.h>
#include <isa-l/erasure_code.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A dead server holds a different chunk of each stripe, and each needs its own recipe. */
    KEPT_RECIPES = 2 * MAX_CODE_WIDTH,
    TABLE_BYTES_PER_COEFFICIENT = 32,
    MATRIX_BYTES = MAX_CODE_WIDTH * MAX_CODE_WIDTH,
};

struct recipe_book {
    struct code code;
    uint8_t generator[MATRIX_BYTES]; /* Row i gives chunk i from the data. */
    uint64_t patterns[KEPT_RECIPES]; /* 0 where there is no recipe yet. */
    struct recipe recipes[KEPT_RECIPES];
    size_t oldest;
    uint8_t *storage;
};

struct recipe_book *recipe_book_open(struct code code)
{
    struct recipe_book *book = calloc(1, sizeof *book);
    if (!book)
        return NULL;
    book->code = code;
    /* Any K rows of a Cauchy matrix can be inverted. Those of a Vandermonde matrix cannot. */
    gf_gen_cauchy1_matrix(book->generator, (int)(code.data + code.parity), (int)code.data);
    if (code.parity == 0)
        return book;

    size_t coefficients = (size_t)code.data * code.parity;
    size_t table_bytes = coefficients * TABLE_BYTES_PER_COEFFICIENT;
    book->storage = aligned_alloc(64, KEPT_RECIPES * (table_bytes + coefficients));
    if (!book->storage) {
        free(book);
        return NULL;
    }
    for (size_t i = 0; i < KEPT_RECIPES; i++) {
        book->recipes[i].tables = book->storage + i * table_bytes;
        book->recipes[i].coefficients =
            book->storage + KEPT_RECIPES * table_bytes + i * coefficients;
    }
    return book;
}

void recipe_book_close(struct recipe_book *book)
{
    free(book->storage);
    free(book);
}

static uint32_t list_chunks(uint32_t mask, uint8_t *chunks)
{
    uint32_t count = 0;
    for (; mask; mask &= mask - 1)
        chunks[count++] = (uint8_t)__builtin_ctz(mask);
    return count;
}

/* The sources' rows, inverted, give the data. The wanted rows times that give the coefficients. */
static void work_out(const struct recipe_book *book, struct recipe *recipe)
{
    size_t k = recipe->source_count;
    size_t rows = recipe->wanted_count;
    uint8_t picked[MATRIX_BYTES];
    for (size_t i = 0; i < k + rows; i++)
        memcpy(&picked[i * k], &book->generator[recipe->chunks[i] * k], k);

    uint8_t inverse[MATRIX_BYTES];
    if (gf_invert_matrix(picked, inverse, (int)k) != 0)
        abort();

    uint8_t *inverse_rows[MAX_CODE_WIDTH];
    uint8_t *product_rows[MAX_CODE_WIDTH];
    for (size_t i = 0; i < k; i++)
        inverse_rows[i] = &inverse[i * k];
    for (size_t i = 0; i < rows; i++)
        product_rows[i] = &recipe->coefficients[i * k];
    ec_init_tables((int)k, (int)rows, &picked[k * k], recipe->tables);
    ec_encode_data((int)k, (int)k, (int)rows, recipe->tables, inverse_rows, product_rows);

    ec_init_tables((int)k, (int)rows, recipe->coefficients, recipe->tables);
}

const struct recipe *recipe_book_find(struct recipe_book *book, uint32_t sources, uint32_t wanted)
{
    uint64_t pattern = (uint64_t)sources << 32 | wanted;
    for (size_t i = 0; i < KEPT_RECIPES; i++)
        if (book->patterns[i] == pattern)
            return &book->recipes[i];

    assert((uint32_t)__builtin_popcount(sources) == book->code.data);
    assert((wanted & sources) == 0);
    assert((wanted | sources) <= chunk_mask(0, book->code.data + book->code.parity));
    struct recipe *recipe = &book->recipes[book->oldest];
    book->patterns[book->oldest] = pattern;
    book->oldest = (book->oldest + 1) % KEPT_RECIPES;
    recipe->source_count = list_chunks(sources, recipe->chunks);
    recipe->wanted_count = list_chunks(wanted, &recipe->chunks[recipe->source_count]);
    work_out(book, recipe);
    return recipe;
}
