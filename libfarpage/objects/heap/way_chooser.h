#pragma once

#include "include/farpage.h"

enum {
    WAY_COUNT = FARPAGE_HASH_FETCHING + 1,
    TRIAL_LOOKUPS = 32,
    /* A server's threads have fallen asleep on a way that is not in use. */
    TRIAL_WARM_UP = 8,
    LOOKUPS_BETWEEN_TRIALS = 4096,
};

/*
 * Tries each way in turn, keeps to the fastest for a while, and tries again. It starts as zeros.
 * The ways are those up to `last`.
 */
struct way_chooser {
    uint64_t lookups;
    uint64_t times[TRIAL_LOOKUPS - TRIAL_WARM_UP];
    uint64_t usual_time[WAY_COUNT];
};

enum farpage_hash_way way_choose(const struct way_chooser *chooser, enum farpage_hash_way last);
void way_note(struct way_chooser *chooser, enum farpage_hash_way last, uint64_t time);
