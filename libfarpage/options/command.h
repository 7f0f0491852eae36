#pragma once

#include "options/option.h"

struct subcommand {
    const char *name;
    const char *help; /* NULL: it is not listed. */
    int (*run)(int argc, char **argv);
};

/* A command has either subcommands, or options and operands. */
struct command {
    const char *name;     /* "farpage pool status" */
    const char *synopsis; /* "[FLAG]... FILE". Completion offers files if it ends so. */
    const char *description;
    const char *epilogue;

    const struct subcommand *subcommands; /* Ends with one that has no name. */

    const struct option_spec *options;
    const struct option_spec *exported; /* More flags, all taken as OPTION_EXPORTED. */
    const char *const *unlisted;        /* Flags that are parsed only for the caller to refuse. */
    bool is_exact;                      /* Flags may not be abbreviated. */

    /* Takes each argument that is no flag, wherever it stands. */
    int (*operand)(const char *text, void *target, struct error *error);
    /* Or a program and its arguments end the flags, and this is the error if there is none. */
    const char *no_program;
};

/*
 * Fills `target` from the flags, else the variables, else the defaults. Returns the index of the
 * program, `argc` for a command that takes none, or 0 once it has printed the help.
 */
int command_parse(const struct command *command, int argc, char **argv, void *target,
                  struct error *error);

/* Runs the subcommand that argv[1] names, and returns the status to exit with. */
int command_dispatch(const struct command *command, int argc, char **argv);

/* The status to exit with after a `status` of 0 or less. A failure is logged. */
int command_exit_status(int status, const struct error *error);
