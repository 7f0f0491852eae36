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
    struct description description;
    description_make(&description, summary);
    for (size_t i = 0; i < description.fact_count; i++)
        fprintf(out, "%-*s %s\n", LABEL_COLUMNS, description.facts[i].label,
                description.facts[i].value);

    fputs("\nPredicted for each budget, from the recorded one up:\n", out);
    for (size_t row = 0; row < description.forecast_rows; row++) {
        for (size_t column = 0; column < FORECAST_COLUMNS; column++)
            fprintf(out, " %*s", CELL_COLUMNS, description.forecast[row][column]);
        fputc('\n', out);
    }
    write_paragraph(out, description.unknown);
    if (description.rise)
        write_paragraph(out, description.rise);

    for (size_t i = 0; i < description.caveat_count; i++) {
        fputc('\n', out);
        write_paragraph(out, description.caveats[i]);
    }
    fprintf(out, "\n%s\n", description.headline);
    write_paragraph(out, description.reason);
}
