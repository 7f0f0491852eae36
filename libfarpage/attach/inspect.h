#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* These use only the stack, so a vfork child may call them. */

/* True, with a warning in `text`, if the shim cannot take hold of the program at `path`. */
bool inspect_program(int directory, const char *path, char *text, size_t size);

/* The file that execvp() would run for `name`, or NULL. */
const char *inspect_search(const char *name, char found[PATH_MAX]);
