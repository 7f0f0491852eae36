#pragma once

#include "base/error.h"

#include <limits.h>

/* Finds another part of farpage, beside this command or in the directory `relative` to it. */
int install_paths_locate(const char *relative, const char *name, char path[PATH_MAX],
                         struct error *error);

/*
 * Most commands are programs of their own, so that `farpage run` need not wait for their libraries
 * to load. This becomes the one for argv[0], and returns only a status to fail with.
 */
int parts_become(int argc, char **argv);
