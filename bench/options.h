#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_LIST_ITEMS = 32
};

struct number_list {
    uint64_t items[MAX_LIST_ITEMS];
    size_t count;
};

/* A flag of a command. Exactly one of its four destinations is set. */
struct flag {
    const char *name;
    const char *argument; /* NULL for a switch. */
    const char *help;
    const char *default_value; /* Parsed like a user's value. */

    bool *on;
    const char **text;
    uint64_t *number;
    struct number_list *list;

    /* A number is one of `words`, held as its index; else what `parse` reads; else a count. */
    const char *const *words; /* Ends with NULL. */
    int (*parse)(const char *text, uint64_t *number, struct error *error);
    uint64_t least;
    uint64_t most;
};

struct usage {
    const char *synopsis;
    const char *description;
    bool takes_command;
    const struct flag *flags;
    size_t flag_count;
};

/* Returns the index of the first argument that is no flag. After --help it exits. */
int options_parse(const struct usage *usage, int argc, char **argv, struct error *error);

/* Says why a command failed, unless `error` is empty. Returns the process's status. */
int exit_status(int status, const struct error *error);
