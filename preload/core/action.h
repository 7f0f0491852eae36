#pragma once

#include "contract/raw.h"

#include <signal.h>

/* The kernel's form. libc would add a flag to an action that is put back, and refuses some. */
struct raw_action {
    union {
        sighandler_t plain;
        void (*informed)(int, siginfo_t *, void *);
    };
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Returns the action that was in force. `action` may be NULL. */
static inline struct raw_action action_swap(int signal, const struct raw_action *action)
{
    struct raw_action previous = {0};
    raw_syscall(SYS_rt_sigaction, signal, action, &previous, sizeof previous.mask);
    return previous;
}
