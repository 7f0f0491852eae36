#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* Whether core_pattern named a pipe or a socket when this process first asked. */
bool crash_goes_to_handler(void);

/*
 * For a signal handler. Once that returns, the process dies of the signal as if it had had none.
 * If `is_paged`, it first writes a core, and sees that the kernel's will have no far page.
 */
void crash_die(const siginfo_t *info, ucontext_t *context, bool is_paged);
