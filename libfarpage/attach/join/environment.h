#pragma once

#include "attach/join/inspect.h"

/* The environment of a program that is about to start. It is built on the stack, for vfork. */

#define SHIM_NAME "libfarpage-preload.so"

/* Returns the result of starting the program. */
typedef int environment_user(char *const environment[], const void *context);

struct job_marks {
    const char *shim;         /* An absolute path. */
    const char *ticket_entry; /* "VARIABLE=value". */
};

/*
 * Calls `use` with `given`, or with a copy that has as much of the job as a program of this kind
 * may get. `marks` may be NULL for one that leaves the job.
 */
int environment_adapt(char *const given[], const struct job_marks *marks, enum program_kind kind,
                      environment_user *use, const void *context);
