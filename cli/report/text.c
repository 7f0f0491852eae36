#include "formats.h"

#include "description.h"

#include <string.h>

enum {
    LINE_COLUMNS = 80,
    LABEL_COLUMNS = 16,
    CELL_COLUMNS = 11,
};

static void write_paragraph(FILE *out, const char *text)
{
    while (strlen(text) > LINE_COLUMNS) {
        const char *space = memrchr(text, ' ', LINE_COLUMNS + 1);
        if (!space)
            break;
        fprintf(out, "%.*s\n", (int)(space - text), text);
        text = space + 1;
    }
    fprintf(out, "%s\n", text);
}

void text_write(FILE *out, const struct summary *summary)
{
    struct account account;
    account_make(&account, summary);
    for (size_t i = 0; i < account.fact_count; i++)
        fprintf(out, "%-*s %s\n", LABEL_COLUMNS, account.facts[i].label, account.facts[i].value);

    fputs("\nPredicted for each budget, from the recorded one up:\n", out);
    for (size_t row = 0; row < account.forecast_rows; row++) {
        for (size_t column = 0; column < FORECAST_COLUMNS; column++)
            fprintf(out, " %*s", CELL_COLUMNS, account.forecast[row][column]);
        fputc('\n', out);
    }
    write_paragraph(out, account.unknown);
    if (account.rise)
        write_paragraph(out, account.rise);

    for (size_t i = 0; i < account.caveat_count; i++) {
        fputc('\n', out);
        write_paragraph(out, account.caveats[i]);
    }
    fprintf(out, "\n%s\n", account.headline);
    write_paragraph(out, account.reason);
}
