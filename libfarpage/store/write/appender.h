#pragma once

#include "store/write/stripe_sender.h"

#include <errno.h>

enum {
    MAX_MEMBERS = MAX_STRIPE_DATA_BYTES / LEAST_SLOT_BYTES
};

/* Fills one stripe after another. The writer has one for each residence. */
struct appender {
    struct store *store;
    struct stripe_sender *sender;
    enum residence residence;

    /* The stripe being filled, or 0. */
    uint32_t stripe;
    struct stripe_buffer *buffer; /* NULL in memory, which is filled in place. */
    uint8_t *bytes;
    uint32_t filled;
    uint32_t member_count;
    uint32_t members[MAX_MEMBERS];
};

/* Whether the stripe that is being filled has room for a page of that length. */
bool appender_has_room(const struct appender *appender, uint32_t length);

/*
 * Begins a new stripe if it has not, which leaves `spare` chunks free. It fails as pool_take() and
 * stripe_sender_claim() do.
 */
int appender_make_room(struct appender *appender, uint32_t length, uint32_t spare,
                       struct error *error);

/*
 * Takes that room. The caller writes the page at the location's offset in `bytes`, and names the
 * slot that it gives this location to appender_register().
 */
struct location appender_reserve(struct appender *appender, uint32_t length);
void appender_register(struct appender *appender, slot_id slot);

/* Sends the stripe that is being filled. */
int appender_seal(struct appender *appender, struct error *error);

/* Confirms writes and recycles dead stripes. */
void appender_maintain(struct appender *appender);

static inline bool means_no_room(int status)
{
    return status == -ENOSPC || status == -EAGAIN || status == -EBUSY;
}
