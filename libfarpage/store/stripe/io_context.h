#pragma once

#include "store/disk/queue.h"
#include "store/stripe/store_private.h"

/* One thread's way into the store: a codec, a channel to each server, and a queue to the disk. */
struct io_context {
    struct store *store;
    struct codec codec;
    struct arena *arena;
    size_t arena_bytes;
    struct disk_queue *disk; /* NULL if the job has none. */
    uint32_t server_channel_count;
    struct server_channel server_channels[MAX_SERVERS];
    uint32_t changes_seen;
    uint64_t usual_wait; /* For a transfer to finish. Slow is judged against it. */
    uint64_t slow;       /* The servers that keep it waiting now. */
    struct transfer *failed;
};

/* The I/O context must be closed even if this fails. */
int io_context_open(struct io_context *io, struct store *store, size_t arena_bytes, uint32_t depth,
                    struct error *error);
void io_context_close(struct io_context *io);

/* Takes in which servers have gone or come back. It takes a lock only if some have. */
void io_context_refresh(struct io_context *io);

/* From the worst to the best. */
enum reach {
    REACH_LOST,
    REACH_AWAY,
    REACH_SLOW,
    REACH_PROMPT,
};

enum reach io_context_reach(const struct io_context *io, const struct place *place);

/* The chunks of a stripe whose reach is at least that good. */
uint32_t io_context_chunks_within(const struct io_context *io, const struct stripe *stripe,
                                  enum reach least);

/* The servers that keep a stripe from being read or written, and pool_explain() for them. */
uint64_t io_context_obstacles(const struct io_context *io, const struct stripe *stripe);
int io_context_explain(const struct io_context *io, const struct stripe *stripe, int code,
                       struct error *error);

/* Fills in where at its lender a part of a chunk is, and submits. Its reach is slow or better. */
void io_context_submit(struct io_context *io, struct transfer *transfer, const struct place *place,
                       uint32_t offset);

/* Chains the transfers of all channels that have finished or failed. */
struct transfer *io_context_reap(struct io_context *io);

bool io_context_awaits_disk(const struct io_context *io);

/* For when buffers run short: fails the transfers on those of `lenders` that are far too slow. */
void io_context_cut_stalled(struct io_context *io, uint64_t lenders);

/* Sleeps until io_context_reap() has work, `descriptor` (or -1) is readable, or the timeout. */
void io_context_wait(struct io_context *io, int descriptor, int timeout_ms);

/* Nothing announces that a server has become slow, or is back. */
enum {
    IO_CONTEXT_TICK_MS = 5
};

static inline int sooner(int timeout_ms, int other_ms)
{
    return timeout_ms < 0 || timeout_ms > other_ms ? other_ms : timeout_ms;
}
