#pragma once

#include <stdbool.h>

/*
 * Makes a fork a true snapshot. libc touches the child's heap before any handler runs, so the
 * clone itself is caught, and the child is attached before that call returns.
 *
 * Put these around a call that forks. A child that never returns from it need not call the second.
 */
void fork_begin(void);
void fork_end(bool in_child);

/* Whether a system call would make a process with memory of its own. */
bool fork_is_requested(long number, const long arguments[6]);

/* Makes that system call, between the two above. A new stack is entered by a `ret`. */
long fork_by_system_call(long number, const long arguments[6]);
