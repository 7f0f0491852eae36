#pragma once

#include "base/error.h"
#include "net/session/link.h"
#include "net/transfer/arena.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * A connection that moves bytes to and from a link's slabs, over either transport. One thread may
 * open it and another use it, but only that one from then on. Nothing but opening ever blocks.
 */
struct channel;

/* `depth` transfers are in flight at once. Any number may be submitted: the rest queue. */
int channel_open(struct link *link, struct arena *arena, uint32_t depth, struct channel **channel,
                 struct error *error);
void channel_close(struct channel *channel);

/* Closes it, and returns the outstanding transfers, chained, as failed. */
struct transfer *channel_abandon(struct channel *channel);

/*
 * Only queues, so that the next channel_reap() sends everything in one batch. Transfers finish in
 * the order of submission, except that an urgent one passes others, even a write to its own bytes.
 */
void channel_submit(struct channel *channel, struct transfer *transfer);

/*
 * Sends what is queued and returns how many transfers have finished, chained from `*done`. A
 * finished write is in the server's memory, and every channel reads it back.
 *
 * It fails for good when the connection breaks, or when transfers are outstanding and none has
 * finished for the link's timeout. The message names the server. While transfers are outstanding,
 * call it at least every PATIENCE_TICK_MS.
 */
int channel_reap(struct channel *channel, struct transfer **done, struct error *error);

/* Submitted and not yet reaped. */
uint32_t channel_outstanding(const struct channel *channel);

/* As of the last channel_reap(): how long it had waited for a transfer to finish. */
uint64_t channel_last_wait(const struct channel *channel);

/*
 * To sleep, call channel_prepare_wait(). If it returns true, the descriptor becomes readable as
 * soon as channel_reap() has something to do. If false, it has already.
 */
int channel_descriptor(const struct channel *channel);
bool channel_prepare_wait(struct channel *channel);
