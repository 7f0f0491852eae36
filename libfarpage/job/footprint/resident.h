#pragma once

#include "base/footprint.h"

#include <stdbool.h>
#include <sys/types.h>

/* One process's memory by kind, in bytes. A page that N processes map counts as an Nth. */
struct resident {
    uint64_t registered;       /* With a userfaultfd that serves missing pages. */
    uint64_t registered_whole; /* The same, with shared pages undivided. */
    /* Anonymous memory is told apart only by its neighbours, so any of these three may be heap. */
    uint64_t heap;
    uint64_t above_guard;
    uint64_t above_library;
    uint64_t kinds[UNPAGED_KINDS]; /* What is certain. Of hugetlb pages, only the private ones. */
    uint64_t shared_hugetlb;       /* Whole: the kernel does not divide these. */
    bool has_shim;
    bool has_mailbox;
};

/* Reads /proc/PID/smaps, which walks the page tables. Leaves out farpage's agent area, if not 0. */
int resident_read(pid_t thread, uint64_t agent_area, struct resident *resident);
