#include "store/store.h"

#include "store/stripe/store_private.h"

#include "settings/default_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <numa.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* In the embedded store a copy takes this machine's memory, which a default budget would use. */
static uint64_t room_for_copies(const struct store *store, uint64_t embedded_capacity)
{
    const struct settings *settings = store->settings;
    if (!store_is_embedded(store))
        return UINT64_MAX;
    bool spare = settings->local_memory != 0 || settings->store_numa_node != ANY_NUMA_NODE;
    return spare ? embedded_capacity / 2 : 0;
}

/*
 * OpenSSL keeps copies of the key on the heap, so all memory is left out. The pager must stay
 * dumpable, because the job's processes open one of its descriptors through /proc.
 */
static int empty_core_dumps(void)
{
    int file = open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return -errno;
    int status = write(file, "0", 1) == 1 ? 0 : -errno;
    close(file);
    return status;
}

static int draw_keys(struct store *store, struct error *error)
{
    int status = store->settings->encrypt ? empty_core_dumps() : 0;
    if (status < 0)
        return error_set(error, status,
                         "cannot keep the job's key out of core dumps: "
                         "/proc/self/coredump_filter: %s; mount /proc writable",
                         strerror(-status));
    if (getrandom(&store->keys, sizeof store->keys, 0) != sizeof store->keys)
        return error_set(error, -EIO, "the kernel gives no random bytes");
    return 0;
}

uint64_t store_embedded_capacity(const struct settings *settings, struct headroom_sample sample)
{
    long long node_free;
    if (settings->store_numa_node != ANY_NUMA_NODE &&
        numa_node_size64(settings->store_numa_node, &node_free) > 0)
        sample.free = min_u64(sample.free, (uint64_t)node_free + settings->local_memory);
    uint64_t reserved = budget_margin(sample) + max_u64(settings->local_memory, sample.free / 8);
    return max_u64(sample.free - min_u64(sample.free, reserved), sample.free / 8);
}

int store_open(const struct settings *settings, uint64_t embedded_capacity, struct store **opened,
               struct error *error)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return out_of_memory(error);
    store->settings = settings;
    store->shape = shape_of(settings->redundancy);

    int status = catalog_init(&store->catalog, store->shape.width);
    if (status < 0)
        error_set(error, status, "out of memory");
    else
        status = draw_keys(store, error);
    if (status == 0)
        status = pool_open(settings, embedded_capacity, &store->pool, error);
    if (status == 0)
        store->room_for_copies = room_for_copies(store, embedded_capacity);

    if (status < 0)
        store_close(store);
    else
        *opened = store;
    return status;
}

void store_close(struct store *store)
{
    if (store->pool)
        pool_close(store->pool);
    catalog_destroy(&store->catalog);
    explicit_bzero(&store->keys, sizeof store->keys);
    free(store);
}

void store_retain(struct store *store, slot_id slot)
{
    if (slot != NO_SLOT)
        catalog_slot(&store->catalog, slot)->references++;
}

void store_release(struct store *store, slot_id slot)
{
    if (slot != NO_SLOT)
        catalog_release_slot(&store->catalog, slot);
}

bool store_welcomes_copies(const struct store *store)
{
    return !store->has_been_full && !store->has_overflowed && !store->is_starved &&
           store->catalog.live_bytes[RESIDENCE_MEMORY] < store->room_for_copies;
}

const char *store_spill_dir(const struct store *store)
{
    return pool_disk(store->pool) ? pool_disk(store->pool)->directory : NULL;
}

bool store_is_embedded(const struct store *store)
{
    return store_server_count(store) == 0 && (!pool_disk(store->pool) || store->has_overflowed);
}

void store_set_memory_share(struct store *store, uint64_t bytes)
{
    if (store_server_count(store) == 0 && pool_disk(store->pool))
        store->memory_share = bytes;
}

uint64_t store_budgeted_bytes(const struct store *store)
{
    const struct disk_file *disk = pool_disk(store->pool);
    if (!disk)
        return 0;
    uint64_t memory = pool_lender(store->pool, LENDER_MEMORY)->lent;
    return disk->buffer_bytes +
           (store->has_overflowed ? min_u64(memory, store->memory_share) : memory);
}

struct store_usage store_usage(const struct store *store)
{
    const struct pool_usage *tiers = pool_usage(store->pool);
    struct store_usage usage = {
        .slots = store->catalog.live_slots,
        .peak_slots = store->peak_slots,
        .peak_held_bytes = tiers->peak_total,
        .pages_written = store->pages_written,
        .bytes_written = store->bytes_written,
        .bytes_rewritten = store->bytes_moved,
        .pages_compacted = store->pages_compacted,
        .pages_rebuilt = store->pages_rebuilt,
        .pages_repaired = store->pages_repaired,
        .outages = tiers->outages,
    };
    for (enum tier tier = 0; tier < TIERS; tier++) {
        usage.tier_bytes[tier] = tiers->held[tier];
        usage.peak_tier_bytes[tier] = tiers->peak[tier];
    }
    return usage;
}

uint32_t store_server_count(const struct store *store)
{
    return (uint32_t)store->settings->servers.count;
}

const struct link *store_server(const struct store *store, uint32_t index)
{
    return pool_lender(store->pool, index)->link;
}

struct store_health store_health(const struct store *store)
{
    return pool_health(store->pool, store->has_short_stripes);
}
