#pragma once

#include <stdint.h>

/* Why a server gets chunks only when no other can. The later, the less it is wanted. */
enum penalty {
    PENALTY_NONE,
    PENALTY_DISTRUSTED, /* It has returned wrong bytes, or keeps failing. */
    PENALTY_DRAINING,
};

struct candidate {
    enum penalty penalty;
    uint32_t host; /* Equal for servers on one machine. */
    uint32_t jobs;
    uint64_t held; /* The bytes that this job keeps there. */
    uint64_t room; /* What it could add. */
};

/*
 * The server for a stripe's next chunk: one of `eligible` that is not in `taken`, the servers of
 * its other chunks. Both are masks over `candidates`. -1 if there is none.
 */
int placement_choose(const struct candidate *candidates, uint64_t eligible, uint64_t taken);
