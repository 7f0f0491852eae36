#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * To unshare a page is to replace it. That would lose what the kernel is still writing to it for a
 * system call that another thread had under way at the fork, as for TLS. A later call gets a page
 * of its own. So unsharing waits until each thread has been seen asleep, or has run for a while.
 */
struct fork_grace {
    bool is_due; /* A process with threads has forked since they were last listed. */
    uint64_t began_at;
    struct thread_time *busy; /* Its owner frees this. */
    size_t busy_count;
};

bool fork_grace_has_ended(struct fork_grace *grace, pid_t process, pid_t agent);

/* Whether it waits for this thread, which must then not be kept waiting for room. */
bool fork_grace_awaits(const struct fork_grace *grace, pid_t thread);
