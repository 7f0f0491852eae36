#pragma once

#include "contract/raw.h"

#include <signal.h>

/* glibc keeps this signal for itself, so no program blocks it or has a handler for it. */
enum {
    LIBC_SIGNAL = 33
};

/* A signal's action as the kernel has it, which is not as libc does. */
struct signal_action {
    union {
        void (*plain)(int);
        void (*informed)(int, siginfo_t *, void *);
    };
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* The handler runs with every signal blocked. */
static inline struct signal_action signal_action_for(void (*handler)(int, siginfo_t *, void *),
                                                     unsigned long flags)
{
    const unsigned long has_restorer = 0x04000000;
    return (struct signal_action){.informed = handler,
                                  .flags = flags | SA_SIGINFO | has_restorer,
                                  .restorer = raw_sigreturn,
                                  .mask = UINT64_MAX};
}

/* Returns the action that was in force. `action` may be NULL. */
static inline struct signal_action signal_action_swap(int signal,
                                                      const struct signal_action *action)
{
    struct signal_action previous = {0};
    raw_syscall(SYS_rt_sigaction, signal, action, &previous, sizeof previous.mask);
    return previous;
}

/* Returns the calling thread's mask as it was. */
static inline uint64_t signal_mask_swap(uint64_t mask)
{
    uint64_t previous = 0;
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &previous, sizeof mask);
    return previous;
}
