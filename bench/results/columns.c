#include "columns.h"

#include "figure.h"

#include <stdio.h>
#include <string.h>

enum {
    CELL_BYTES = 128,
    MAX_COLUMNS = 16,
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
        if (column->with_spread)
            snprintf(cell, CELL_BYTES, "%.*f (%.*f..%.*f)", decimals, spread.median, decimals,
                     spread.least, decimals, spread.most);
        else
            snprintf(cell, CELL_BYTES, "%.*f", decimals, spread.median);
    } else {
        snprintf(cell, CELL_BYTES, "-");
    }
    return member != NULL;
}

static bool has_content(const json_t *result, const struct column *columns)
{
    for (size_t i = 1; columns[i].key; i++)
        if (json_object_get(result, columns[i].key))
            return true;
    return false;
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
static void print_row(const json_t *result, const struct column *columns, const int *widths)
{
    for (size_t i = 0; columns[i].key; i++) {
        char cell[CELL_BYTES];
        format_cell(result, &columns[i], cell);
        const char *text = result ? cell : columns[i].heading;
        if (i == 0)
            printf("%-*s", widths[i], text);
        else if (widths[i] > 0)
            printf("  %*s", widths[i], text);
    }
    putchar('\n');
}

void columns_print(const json_t *results, const struct column *columns)
{
    int widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; columns[i].key; i++)
        widths[i] = width_of(results, &columns[i]);
    bool begun = false;
    for (size_t row = 0; row < json_array_size(results); row++) {
        const json_t *result = json_array_get(results, row);
        if (!has_content(result, columns))
            continue;
        if (!begun) {
            putchar('\n');
            print_row(NULL, columns, widths);
            begun = true;
        }
        print_row(result, columns, widths);
    }
}
