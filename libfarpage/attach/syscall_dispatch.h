#pragma once

#include <ucontext.h>

/*
 * Catches the system calls that libc makes on this thread, out of reach of any hook, by Syscall
 * User Dispatch. Other signals wait meanwhile, except while the thread waits for a lock.
 */

struct caught_syscall {
    long number;
    long arguments[6];
    ucontext_t *context;
};

/* Runs in a signal handler, and may make raw system calls only. Returns the call's result. */
typedef long dispatch_filter(struct caught_syscall *call);

int dispatch_begin(dispatch_filter *filter);

/* Does nothing if it has ended already. A filter passes its call, and others NULL. */
void dispatch_end(struct caught_syscall *call);

/* In a forked child, which has none of the other threads that were catching calls. */
void dispatch_forget_other_threads(void);
