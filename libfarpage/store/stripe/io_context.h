#pragma once

#include "store/disk/queue.h"
#include "store/stripe/store_private.h"

/* One thread's way into the store: a codec, a channel to each server, and a queue to the disk. */
struct lane {
    struct store *store;
    struct codec codec;
    struct arena *arena;
    struct disk_queue *disk; /* NULL if the job has none. */
    uint32_t dock_count;
    struct dock docks[MAX_SERVERS];
    uint32_t changes_seen;
    uint64_t usual_wait; /* For a transfer to finish. Slow is judged against it. */
    uint64_t slow;       /* The servers that keep it waiting now. */
    struct transfer *failed;
};

/* The lane must be closed even if this fails. */
int lane_open(struct lane *lane, struct store *store, size_t arena_bytes, uint32_t depth,
              struct error *error);
void lane_close(struct lane *lane);

/* Takes in which servers have gone or come back. It takes a lock only if some have. */
void lane_refresh(struct lane *lane);

/* From the worst to the best. */
enum reach {
    REACH_LOST,
    REACH_AWAY,
    REACH_SLOW,
    REACH_PROMPT,
};

enum reach lane_reach(const struct lane *lane, const struct place *place);

/* The chunks of a stripe whose reach is at least that good. */
uint32_t lane_chunks_within(const struct lane *lane, const struct stripe *stripe, enum reach least);

/* The servers that keep a stripe from being read or written, and pool_explain() for them. */
uint64_t lane_obstacles(const struct lane *lane, const struct stripe *stripe);
int lane_explain(const struct lane *lane, const struct stripe *stripe, int code,
                 struct error *error);

/* Fills in where at its lender a part of a chunk is, and submits. Its reach is slow or better. */
void lane_submit(struct lane *lane, struct transfer *transfer, const struct place *place,
                 uint32_t offset);

/* Chains the transfers of all channels that have finished or failed. */
struct transfer *lane_reap(struct lane *lane);

bool lane_awaits_disk(const struct lane *lane);

/* For when buffers run short: fails the transfers on those of `lenders` that are far too slow. */
void lane_cut_stalled(struct lane *lane, uint64_t lenders);

/* Sleeps until lane_reap() has work, `descriptor` (or -1) is readable, or `timeout_ms` is over. */
void lane_wait(struct lane *lane, int descriptor, int timeout_ms);

/* Nothing announces that a server has become slow, or is back. */
enum {
    LANE_TICK_MS = 5
};

static inline int sooner(int timeout_ms, int other_ms)
{
    return timeout_ms < 0 || timeout_ms > other_ms ? other_ms : timeout_ms;
}
