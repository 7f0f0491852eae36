#pragma once

#include "contract/message.h"

/* This process's place in its job. */

/*
 * Joins the job named in the environment, or starts one, the first time that it is called. A
 * process whose job cannot start ends here. NULL while libc has not set up the environment, and
 * for good if a resource limit leaves no room for a pager.
 */
const struct ticket *membership_join(void);

/*
 * The same for a process without the shim, one call at a time. A failure is returned, and the
 * environment is left alone. `variables` are settings for a job that starts here.
 */
int membership_try_join(char *const *variables, struct error *error);

/* Has the statistics written, if this process started the job. */
void membership_leave(void);

/* Sends a message on a connection of its own, and waits for the answer. */
int membership_tell(struct message *message);

/* Warns through the pager, which has the user's stderr. */
void membership_warn(const char *text);

/* Writes a line to the program's descriptor 2, unless that has become another file. The agent,
 * whose descriptors are its own, may call this too. */
void membership_say(const char *text);

/* Stops the whole job, and gives the user this cause. */
__attribute__((noreturn)) void membership_stop(const char *text);

/* The same once the pager has hung up. `text` may be empty. */
__attribute__((noreturn)) void membership_stop_without_pager(const char *text);
