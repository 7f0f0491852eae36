#pragma once

#include "columns.h"
#include "figure.h"
#include "options/command.h"
#include "options/json.h"

/* What a command found. The tables, the JSON and the plots are three views of `root`. */
struct results {
    const char *label;
    const char *json_path;
    const char *svg_path;
    uint64_t repeats;
    const char *const *program; /* The arguments after the flags. */

    json_t *root;
    json_t *settings; /* Owned by `root`, as `rows` is. */
    json_t *rows;     /* One object for each result, with its "name". */
};

/* Rows of an option table, for a plan that begins with a `struct results`. */
// clang-format off
#define RESULTS_FLAGS                                                                              \
    {"json", "FILE", "Write every figure and sample as JSON",                                      \
     INTO(results, json_path), .type = OPTION_TEXT},                                               \
    {"svg", "FILE", "Write plots as SVG", INTO(results, svg_path), .type = OPTION_TEXT},           \
    {"label", "TEXT", "A note to show with the results", INTO(results, label), .type = OPTION_TEXT}
#define REPEATS_FLAG(help)                                                                         \
    {"repeats", "N", help, "5", INTO(results, repeats), .type = OPTION_COUNT, .least = 1,          \
     .most = 1000}
// clang-format on

struct benchmark {
    struct command command;
    const char *title;
    const struct table *tables; /* Ends with a zeroed one. */
    size_t plan_bytes;          /* Of what the flags fill, which begins with a `struct results`. */
    int (*measure)(void *plan, struct error *error);
};

/* Parses the flags, measures, and shows the results. Returns the exit status. */
int benchmark_run(const struct benchmark *benchmark, int argc, char **argv);

/* The result at `index`. Just past the last, it is added with this name. `results` owns it. */
json_t *results_row(const struct results *results, size_t index, const char *name);

/* Logs what a repeat has found, in the words of `finding`. */
void results_tell(const struct results *results, uint64_t repeat, const char *name,
                  const char *finding);
