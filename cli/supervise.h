#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Runs a command as a child, passes signals on to it, and returns its status as a shell would:
 * 128+N for a signal, 126 or 127 if it could not be started. If the child `needed`, unless
 * that is 0, ends first, it returns 125 at once and reaps neither. The command gets
 * `orphan_signal`, unless that is 0, if this process is killed.
 */
int supervise(char **command, int orphan_signal, pid_t needed, bool *interrupted);

/* Execs the command, or exits with 126 or 127. */
__attribute__((noreturn)) void become_command(char **command);

/* A shell breaks off a script only if its child died of the Ctrl-C, and did not just exit. */
void die_of_interrupt(void);
