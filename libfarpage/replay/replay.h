#pragma once

#include "recording/recording.h"
#include "replay/model.h"

/* Runs a recording's events through the model, with other settings each time. */
struct replay {
    const struct recording *recording;
    unsigned level;
    uint32_t inactive_ticks; /* How long a page stayed on the job's inactive list. */
    uint64_t footprint;      /* The most pages that the job had at once. */
    uint32_t local_until[];  /* For each event: the tick at which the job next evicted its page. */
};

/* In pages, as a job would have them. */
struct replay_settings {
    uint64_t budget;
    uint32_t window;
    uint32_t queue_depth;
    uint32_t fault_threads;
};

/* The recording must outlive it. The caller frees it. */
struct replay *replay_open(const struct recording *recording);

struct replay_settings replay_recorded_settings(const struct recording *recording);

/* The part of the budget that the pager's own buffers would take. */
uint64_t replay_buffer_pages(const struct recording *recording, struct replay_settings settings);

/* How the pager would divide the budget, scaled down as far as the trace was thinned. */
struct model_shape replay_shape(const struct recording *recording, struct replay_settings settings);

/* The counts are for the traced part of the job, and for all of its address space. */
struct model_counts replay_run(const struct replay *replay, struct replay_settings settings);
