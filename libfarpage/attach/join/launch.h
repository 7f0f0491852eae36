#pragma once

#include "base/error.h"
#include "contract/ticket.h"

#include <limits.h>

/* For the pager: the program that the job is for. By default it is the one that starts it. */
#define PROGRAM_VARIABLE "FARPAGE_INTERNAL_PROGRAM"
/* Where in that one's command line the job's own begins. */
#define FIRST_WORD_VARIABLE "FARPAGE_INTERNAL_FIRST_WORD"

/* Starting and joining a job, with no allocation: it may happen inside malloc. */

/*
 * Finds a part of farpage from the file of another: beside it, as in the build directory, or in
 * the directory `relative` to it, as installed.
 */
int launch_locate(const char *own_file, const char *relative, const char *name,
                  char found[PATH_MAX]);

/* The failure of a launch for which a resource limit leaves no room. `error` names the limit. */
#define LAUNCH_NO_ROOM (-EDQUOT)

/*
 * Starts a pager with this process's environment, and puts the process in its member file. A
 * `detached` pager is no child of it. `variables` win, the last one first. If that is NULL, the
 * pager may say itself why it failed, and then `error` is empty.
 */
int launch_pager(const char *path, char *const *variables, bool detached, struct ticket *ticket,
                 struct error *error);

/* Whether the user wants no warnings, where there is no ticket to say so. */
bool launch_is_quiet(void);

/* Keeps the job alive for as long as this process's memory, or a fork of it, lives. */
int launch_join_member_file(const struct ticket *ticket);
