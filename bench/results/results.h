#pragma once

#include "base/error.h"
#include "plot.h"
#include "columns.h"

#include <jansson.h>

/* What a command found. The tables, the JSON and the plots are three views of `root`. */
struct report {
    const char *label;
    const char *json_path;
    const char *svg_path;

    json_t *root;
    json_t *settings; /* Owned by `root`, as `results` is. */
    json_t *results;  /* Objects, each with a "name". */
};

// clang-format off
#define REPORT_FLAGS(report)                                                                       \
    {"json", "FILE", "Write every figure and sample as JSON", .text = &(report)->json_path},       \
    {"svg", "FILE", "Write plots as SVG", .text = &(report)->svg_path},                            \
    {"label", "TEXT", "A note to show with the results", .text = &(report)->label}
// clang-format on

struct layout {
    const char *title;
    const struct column *const *tables; /* Ends with NULL. */
    const struct panel *panels;
};

/* Refuses a path that cannot be written now, before the measuring. Close it either way. */
int report_open(struct report *report, const char *benchmark, struct error *error);
void report_close(struct report *report);

/* Adds the FARPAGE_* variables, which measured jobs inherit, to the settings. */
void report_note_variables(struct report *report);

/* Returns a new result, which the report owns. */
json_t *report_add_result(struct report *report, const char *name);

int report_publish(const struct report *report, const struct layout *layout, struct error *error);

/* A user's bytes as a JSON string. Control characters, and bytes that are not UTF-8, become '?'. */
json_t *report_text(const char *text);
