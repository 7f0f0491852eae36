#pragma once

#include "attach/join/environment.h"

/*
 * Has `start` start the program at `path`, which may be NULL if unknown, with the environment that
 * keeps it in the job. It warns if the program cannot be paged. A vfork child may call this.
 */
int inheritance_start(int directory, const char *path, char *const environment[],
                      environment_user *start, const void *context);
