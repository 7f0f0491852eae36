#pragma once

#include "base/error.h"
#include "settings/headroom.h"
#include "settings/settings.h"
#include "store/stripe/slot_id.h"
#include "store/tier/tier.h"

#include <stdbool.h>
#include <stdint.h>

/* Page in, slot out. Pages go in through writer.h and come back through reader.h. */
struct store;

/* The embedded store takes what the budget leaves. A default budget gives way to it. */
uint64_t store_embedded_capacity(const struct settings *settings, struct headroom_sample sample);

/* `settings` must outlive the store. With encryption, core dumps hold no memory from now on. */
int store_open(const struct settings *settings, uint64_t embedded_capacity, struct store **store,
               struct error *error);

/* Close its writer and readers first. */
void store_close(struct store *store);

/* Any thread may call the rest. These two accept NO_SLOT. */
void store_retain(struct store *store, slot_id slot);
void store_release(struct store *store, slot_id slot);

/* Whether a fetched page's slot is worth keeping, so that the page can leave again unwritten. */
bool store_welcomes_copies(const struct store *store);

/* The disk file's directory, or NULL if there is none. */
const char *store_spill_dir(const struct store *store);

/* Whether far pages take this machine's memory beyond the budget, for want of a disk. */
bool store_is_embedded(const struct store *store);

/* With a disk and no servers, pages that compress well may stay in this much memory. */
void store_set_memory_share(struct store *store, uint64_t bytes);

/* What those and the disk's buffers now take, which the caller's budget pays for. */
uint64_t store_budgeted_bytes(const struct store *store);

struct store_usage {
    uint64_t slots;
    uint64_t peak_slots;
    uint64_t peak_held_bytes;   /* Chunks in use, compressed, with gaps and parities. */
    uint64_t tier_bytes[TIERS]; /* The same, now and by tier. */
    uint64_t peak_tier_bytes[TIERS];
    uint64_t pages_written;
    uint64_t bytes_written;
    uint64_t bytes_rewritten; /* By compaction and repair. */
    uint64_t pages_compacted;
    uint64_t pages_rebuilt;
    uint64_t pages_repaired;
    uint64_t outages;
};

struct store_usage store_usage(const struct store *store);

uint32_t store_server_count(const struct store *store);
const struct link *store_server(const struct store *store, uint32_t index);

/* Changes nothing, and asks no server. */
struct store_health store_health(const struct store *store);
