#pragma once

#include "base/error.h"
#include "base/footprint.h"
#include "recording/event.h"
#include "settings/settings.h"
#include "store/store.h"

/* What `--record` kept of a job, as read back. docs/internals/recordings.md gives the format. */

enum {
    RECORDING_VERSION = 1,
    RECORDED_TEXT_BYTES = 1024,
};

#define RECORDING_MOST_BYTES (UINT64_C(64) << 20)

/* How the job was started. The texts are printable UTF-8, but may hold anything else. */
struct recorded_job {
    char command[RECORDED_TEXT_BYTES];
    char servers[RECORDED_TEXT_BYTES];   /* As for --servers. */
    char spill_dir[RECORDED_TEXT_BYTES]; /* Empty: the job had no disk. */
    uint64_t started_at;                 /* Seconds since 1970. */
    uint64_t budget_pages;
    uint64_t buffer_pages; /* Of the budget, what the pager's buffers took. */
    uint64_t window_pages; /* 1: prefetch was off. */
    uint64_t queue_depth;
    uint64_t fault_threads;
    uint64_t compression; /* An enum compression. */
    uint64_t data_chunks;
    uint64_t parity_chunks;
    uint64_t cpus;
};

/* Times are in nanoseconds. The fields from `faults` on count from the job's start. */
struct sample {
    uint64_t time; /* Since the start. Samples get rarer as a job goes on. */
    uint64_t local_pages;
    uint64_t far_pages;
    uint64_t threads;
    uint64_t faults;
    uint64_t demand_fetches;
    uint64_t pages_fetched;
    uint64_t pages_prefetched;
    uint64_t prefetches_used;
    uint64_t pages_written;
    uint64_t bytes_written;
    uint64_t stall_time; /* Summed over threads, and so is the next. */
    uint64_t user_time;
    /* LZ4 is tried on a few of the pages that leave, whatever --compress says. */
    uint64_t tried_pages;
    uint64_t tried_bytes;
    uint64_t packing_time;
    uint64_t unpacking_time;
    uint64_t lost_events; /* They came faster than the file took them. */
    /* A sample may end before these, and then they are 0. */
    uint64_t total_pages;  /* All that the job takes from its machine. */
    struct footprint peak; /* So far. */
    /* In the file these are lists of their own, so that the footprint can grow. */
    uint64_t tier_bytes[TIERS];
    uint64_t peak_tier_bytes[TIERS];
};

/* This many faults took about this long. */
struct latency_bucket {
    uint64_t time;
    uint64_t faults;
};

struct recording {
    struct recorded_job job;
    struct sample *samples; /* At least one, in order of time. The last holds the totals. */
    size_t sample_count;
    struct latency_bucket *latencies; /* In order of time taken. */
    size_t latency_count;
    struct event *events;
    size_t event_count;
    /* Touches cover one part in this many of the address space, chosen at random. 1: all of it. */
    uint64_t sampling;
    uint64_t traced_until; /* The time from which there are no events. */
    bool has_tiers;        /* False if it was written before there were any. */
    bool is_whole;         /* False if the job still runs, or the file was cut short. */
};

/* The error names the file and what is wrong with it. Free it only after success. */
int recording_read(const char *path, struct recording *recording, struct error *error);
int recording_parse(uint8_t *bytes, size_t length, struct recording *recording,
                    struct error *error);
void recording_free(struct recording *recording);

static inline const struct sample *recording_totals(const struct recording *recording)
{
    return &recording->samples[recording->sample_count - 1];
}
