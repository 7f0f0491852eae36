#pragma once

#include "base/units.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

/*
 * A system call that returns -errno. It needs no TLS, leaves errno alone and passes through no
 * hook, so the agent and the inside of malloc may use it. Missing arguments are 0.
 */
#define raw_syscall(...) RAW_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    raw_own_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)

/* See syscall_marks.h. */
long raw_own_call(long a, long b, long c, long d, long e, long f, long number);
long raw_syscall6(long a, long b, long c, long d, long e, long f, long number);

/* For a call that the program asked for. */
static inline long raw_syscall_with(long number, const long a[6])
{
    return raw_syscall6(a[0], a[1], a[2], a[3], a[4], a[5], number);
}

/* Monotonic nanoseconds. */
static inline uint64_t raw_now(void)
{
    struct timespec now = {0};
    raw_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline void raw_sleep(uint64_t duration)
{
    struct timespec span = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    raw_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &span);
}

/* Zeros if it cannot be read. */
static inline struct rlimit raw_limit(int resource)
{
    struct rlimit limit = {0};
    raw_syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit;
}

/* Starts a thread or process that runs `entry` on the stack ending at `stack_end`, then exits. */
long raw_clone(unsigned long flags, void *stack_end, void (*entry)(void *), void *argument,
               void *child_tid);
long raw_clone_unmarked(unsigned long flags, void *stack_end, void (*entry)(void *), void *argument,
                        void *child_tid);

void raw_call_on_stack(void (*function)(void *), void *argument, void *stack_end);
void raw_sigreturn(void);

/* The code that enters the kernel for all the above. Syscall User Dispatch lets it through. */
extern const char raw_code_start[], raw_code_end[];
