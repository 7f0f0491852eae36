#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <ucontext.h>

/* A thread of a crashing process, as a signal found it. */
struct thread_state {
    pid_t id;
    const ucontext_t *context;
    unsigned long fs_base;
    const struct thread_state *next;
};

/* Of the calling thread. */
struct thread_state threads_describe(const ucontext_t *context);

/* Stops the calling thread for good. Every signal must be blocked. */
__attribute__((noreturn)) void threads_stop_self(const ucontext_t *context);

/*
 * Stops the program's other threads, and chains them to `own`. False if some may still run.
 * `restorer` is libc's, by which debuggers know a signal's frame.
 */
bool threads_stop_others(struct thread_state *own, void (*restorer)(void));
