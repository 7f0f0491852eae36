#pragma once

#include "base/error.h"
#include "chart/document.h"
#include "columns.h"
#include "options/command.h"

#include <jansson.h>

/* What a command found. The tables, the JSON and the plots are three views of `root`. */
struct results {
    const char *label;
    const char *json_path;
    const char *svg_path;
    char **program; /* The arguments after the flags. */

    json_t *root;
    json_t *settings; /* Owned by `root`, as `rows` is. */
    json_t *rows;     /* One object for each result, with its "name". */
};

/* Rows of an option table, for a `struct tag` with a member `results`. */
// clang-format off
#define RESULTS_FLAGS(tag)                                                                         \
    {"json", "FILE", "Write every figure and sample as JSON",                                      \
     INTO(tag, results.json_path), .type = OPTION_TEXT},                                           \
    {"svg", "FILE", "Write plots as SVG",                                                          \
     INTO(tag, results.svg_path), .type = OPTION_TEXT},                                            \
    {"label", "TEXT", "A note to show with the results",                                           \
     INTO(tag, results.label), .type = OPTION_TEXT}
#define REPEATS_FLAG(tag, help)                                                                    \
    {"repeats", "N", help, "5", INTO(tag, repeats), .type = OPTION_COUNT, .least = 1, .most = 1000}
// clang-format on

/* A panel that shows one figure of every result that has it. */
struct plot {
    const char *heading;
    const char *key;
    enum panel_kind kind;
};

struct benchmark {
    const struct command *command; /* The last word of its name labels the results. */
    const char *title;
    const struct column *const *tables; /* Ends with NULL. */
    const struct plot *plots;           /* Ends with a zeroed one. */
    int (*measure)(void *plan, struct error *error);
};

/* Parses the flags into `plan`, which holds `results`, and measures. Returns the exit status. */
int benchmark_run(const struct benchmark *benchmark, void *plan, struct results *results, int argc,
                  char **argv);

/* Adds the FARPAGE_* variables, which measured jobs inherit, to the settings. */
void results_note_variables(struct results *results);

/* Returns a new result, which `results` owns. */
json_t *results_add(struct results *results, const char *name);

/* A user's bytes as a JSON string. Control characters, and bytes that are not UTF-8, become '?'. */
json_t *results_text(const char *text);
