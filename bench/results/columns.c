#include "columns.h"

#include "figure.h"

#include <stdio.h>
#include <string.h>

enum {
    CELL_BYTES = 128
};

/* False if the result has nothing for the column. */
static bool format_cell(const json_t *result, const struct column *column, char cell[CELL_BYTES])
{
    const json_t *member = json_object_get(result, column->key);
    struct spread spread;
    if (json_is_string(member)) {
        snprintf(cell, CELL_BYTES, "%s", json_string_value(member));
    } else if (json_is_integer(member)) {
        snprintf(cell, CELL_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(member));
    } else if (figure_get(result, column->key, &spread)) {
        int decimals = figure_decimals(spread.median);
        if (column->style & SPREAD)
            snprintf(cell, CELL_BYTES, "%.*f (%.*f..%.*f)", decimals, spread.median, decimals,
                     spread.least, decimals, spread.most);
        else
            snprintf(cell, CELL_BYTES, "%.*f", decimals, spread.median);
    } else {
        snprintf(cell, CELL_BYTES, "-");
    }
    return member != NULL;
}

/* 0 for a column to leave out. */
static int width_of(const json_t *results, const struct column *column)
{
    size_t width = strlen(column->heading);
    bool used = false;
    for (size_t row = 0; row < json_array_size(results); row++) {
        char cell[CELL_BYTES];
        used |= format_cell(json_array_get(results, row), column, cell);
        width = strlen(cell) > width ? strlen(cell) : width;
    }
    return used ? (int)width : 0;
}

/* The headings, if `result` is NULL. */
static void print_row(const json_t *results, const json_t *result, const struct table *table)
{
    char cell[CELL_BYTES];
    const struct column names = {table->heading, "name", PLAIN, NULL};
    format_cell(result, &names, cell);
    printf("%-*s", width_of(results, &names), result ? cell : names.heading);
    for (const struct column *column = table->columns; column->key; column++) {
        int width = width_of(results, column);
        format_cell(result, column, cell);
        if (width > 0)
            printf("  %*s", width, result ? cell : column->heading);
    }
    putchar('\n');
}

void columns_print(const json_t *results, const struct table *table)
{
    size_t printed = 0;
    for (size_t row = 0; row < json_array_size(results); row++) {
        const json_t *result = json_array_get(results, row);
        const struct column *filled = table->columns;
        while (filled->key && !json_object_get(result, filled->key))
            filled++;
        if (!filled->key)
            continue;
        if (printed++ == 0) {
            putchar('\n');
            print_row(results, NULL, table);
        }
        print_row(results, result, table);
    }
}
