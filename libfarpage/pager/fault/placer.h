#pragma once

#include "pager/space/space.h"

/*
 * A page that is installed lies where its mapping's policy says, or else the installing thread's.
 * So a handler takes on the policy, and the node, of the thread that it serves.
 *
 * A handler has one. Zero-initialised, as on a machine of one node, it does nothing.
 */
struct placer {
    struct placement current;
    struct known_threads *known; /* Its owner frees this. */
};

void placer_open(struct placer *placer);

/* Makes `current`, and the calling thread's policy, that of the thread which has faulted. */
void placer_follow(struct placer *placer, const struct space *space, const struct fault *fault);
