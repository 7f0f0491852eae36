#pragma once

#include "base/error.h"

#include <limits.h>

/* Finds another part of farpage, beside this command or in the directory `relative` to it. */
int install_paths_locate(const char *relative, const char *name, char path[PATH_MAX],
                         struct error *error);
