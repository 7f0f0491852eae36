#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* These use only the stack, so a vfork child may call them. */

enum program_kind {
    PROGRAM_PAGED,
    PROGRAM_UNPAGED,      /* The shim does nothing for it, but will for what it starts. */
    PROGRAM_FOREIGN,      /* Its loader complains of the shim, and goes on. */
    PROGRAM_WITHOUT_SHIM, /* Its loader must not be asked for the shim. */
    PROGRAM_PRIVILEGED,   /* Nothing is added to its environment. */
    /* These leave the job. */
    PROGRAM_SCHEDULER,
    PROGRAM_CONTAINER,
    PROGRAM_OUTSIDE,
};

/* `text` gets a warning, unless the program at `path` can be paged or cannot be run at all. */
enum program_kind inspect_program(int directory, const char *path, char *text, size_t size);

bool inspect_is_runnable(int directory, const char *path);
void inspect_word_warning(const char *path, const char *reason, char *text, size_t size);

/* The file that execvp() would run for `name`, or NULL. */
const char *inspect_search(const char *name, char found[PATH_MAX]);
