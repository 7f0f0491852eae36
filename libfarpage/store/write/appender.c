#include "store/write/appender.h"

#include <stdlib.h>
#include <string.h>

void appender_maintain(struct appender *appender)
{
    stripe_sender_maintain(appender->sender);
    catalog_free_dead(&appender->store->catalog, appender->store->pool);
}

int appender_seal(struct appender *appender, struct error *error)
{
    struct catalog *catalog = &appender->store->catalog;
    struct stripe *stripe = catalog_stripe(catalog, appender->stripe);
    size_t bytes = appender->member_count * sizeof appender->members[0];
    stripe->members = malloc(bytes);
    if (!stripe->members)
        return error_set(error, -ENOMEM, "the pager is out of memory");
    memcpy(stripe->members, appender->members, bytes);
    stripe->member_count = appender->member_count;

    if (appender->buffer)
        stripe_sender_send(appender->sender, appender->buffer, appender->filled);
    else
        catalog_unpin(catalog, appender->stripe);
    appender->stripe = 0;
    return 0;
}

static int open_stripe(struct appender *appender, uint32_t spare, struct error *error)
{
    struct store *store = appender->store;
    struct place places[MAX_WIDTH];
    bool in_memory = appender->residence == RESIDENCE_MEMORY;
    int status = in_memory ? 0 : stripe_sender_claim(appender->sender, &appender->buffer, error);
    catalog_free_dead(&store->catalog, store->pool);
    if (status == 0)
        status = (in_memory ? pool_take_memory : pool_take)(store->pool, spare, places, error);
    if (status < 0)
        return status;

    appender->bytes =
        in_memory ? places->borrowed->loan.memory + places->offset : appender->buffer->bytes;
    appender->stripe = catalog_new_stripe(&store->catalog, places, appender->bytes);
    if (!appender->stripe)
        return error_set(error, -ENOMEM, "the pager is out of memory");
    if (!in_memory)
        appender->buffer->stripe = appender->stripe;
    appender->filled = 0;
    appender->member_count = 0;
    catalog_stripe(&store->catalog, appender->stripe)->read_at = store->pages_read;
    return 0;
}

/* Where a page of this length would start: in the next chunk, if it does not fit this one. */
static uint32_t next_offset(const struct appender *appender, uint32_t length)
{
    uint32_t chunk_bytes = appender->store->shape.chunk_bytes;
    uint32_t left = chunk_bytes - appender->filled % chunk_bytes;
    return appender->filled + (length > left ? left : 0);
}

bool appender_has_room(const struct appender *appender, uint32_t length)
{
    uint32_t data_bytes = appender->store->shape.data_bytes;
    return appender->stripe && next_offset(appender, length) < data_bytes &&
           appender->member_count < data_bytes / LEAST_SLOT_BYTES;
}

int appender_make_room(struct appender *appender, uint32_t length, uint32_t spare,
                       struct error *error)
{
    if (appender_has_room(appender, length))
        return 0;
    int status = appender->stripe ? appender_seal(appender, error) : 0;
    return status < 0 ? status : open_stripe(appender, spare, error);
}

struct location appender_reserve(struct appender *appender, uint32_t length)
{
    uint32_t offset = next_offset(appender, length);
    appender->filled = offset + length;
    return (struct location){appender->stripe, offset, length};
}

void appender_register(struct appender *appender, slot_id slot)
{
    appender->members[appender->member_count++] = slot;
}
