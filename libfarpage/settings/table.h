#pragma once

#include "options/option.h"

#include <limits.h>

/* They fill a struct settings. Every one has a variable. */
extern const struct option_spec settings_table[];
extern const size_t settings_count;

/* Indexed by enum log_level. */
extern const char *const log_level_names[];

/* The setting that an assignment names, and its value. NULL if there is none. */
const struct option_spec *settings_find(const char *assignment, const char **value);

int path_make_absolute(const char *path, char absolute[PATH_MAX]);
