#pragma once

#include "base/error.h"

/*
 * Turns the settings' flags into their variables, which is how they reach the pager. Returns the
 * index of the first argument that is not one, or 0 after --help.
 */
int flags_export(int argc, char **argv, struct error *error);
