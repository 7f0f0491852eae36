#pragma once

#include "store/store.h"

/* Appends pages to stripes, and compacts and repairs them. A store has one, for one thread. */
struct writer;

int writer_open(struct store *store, struct writer **writer, struct error *error);
void writer_close(struct writer *writer);

/* The local memory that its buffers take. */
uint64_t writer_footprint(const struct writer *writer);

/*
 * Stores a page, and gives the caller one reference to `*slot`, which can be read at once. A zero
 * page gets NO_SLOT. A page that still equals `previous` gets that slot and is not written.
 *
 * It blocks briefly while the servers are behind. -EAGAIN: there is no room yet, and the caller
 * tries again for as long as it wants to. After -ENOSPC the caller releases its copies (see
 * store_welcomes_copies) and tries again: only a second refusal means that the store is full. Any
 * other failure is final.
 */
int writer_put(struct writer *writer, const uint8_t *page, slot_id previous, slot_id *slot,
               struct error *error);

/* The same for a page whose parts the caller has sealed. Servers hold it as it is. */
int writer_put_verbatim(struct writer *writer, const uint8_t *page, slot_id *slot,
                        struct error *error);

/* False while too many of a slot's servers are away or have lost it. */
bool writer_can_read(struct writer *writer, slot_id slot);

/*
 * Confirms writes, recycles dead stripes, and compacts and repairs a few. Returns 1 if there is
 * more to do at once. Otherwise call it again after writer_wait(), after releasing slots, and at
 * least a few times a second.
 */
int writer_maintain(struct writer *writer, struct error *error);

/* As of the last writer_maintain(): no write is out, and no page lacks redundancy. */
bool writer_is_settled(const struct writer *writer);

/* Sleeps until a write needs tending, `descriptor` is readable, or `timeout_ms` is over. */
void writer_wait(struct writer *writer, int descriptor, int timeout_ms);
