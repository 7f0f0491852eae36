#pragma once

#include "contract/raw.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* A mutex that needs no TLS. Zero is unlocked. */
enum {
    LOCK_FREE,
    LOCK_TAKEN,
    LOCK_CONTENDED
};

static inline void lock_acquire(_Atomic uint32_t *lock)
{
    uint32_t seen = LOCK_FREE;
    if (!atomic_compare_exchange_strong(lock, &seen, LOCK_TAKEN))
        while (atomic_exchange(lock, LOCK_CONTENDED) != LOCK_FREE)
            raw_syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, LOCK_CONTENDED, NULL);
}

static inline void lock_release(_Atomic uint32_t *lock)
{
    if (atomic_exchange(lock, LOCK_FREE) == LOCK_CONTENDED)
        raw_syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
}

static inline void lock_assert_taken(const _Atomic uint32_t *lock)
{
#ifdef FARPAGE_VALIDATE
    if (*lock == LOCK_FREE)
        __builtin_trap();
#endif
    (void)lock;
}

/* In a forked child. True if a thread of the parent had it. */
static inline bool lock_reset(_Atomic uint32_t *lock)
{
    return atomic_exchange(lock, LOCK_FREE) != LOCK_FREE;
}
