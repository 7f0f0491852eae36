#include "memory/registration.h"

#include "base/log.h"
#include "base/quantity.h"
#include "diagnostics/counters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Queues and call slots are locked too. */
#define LEAST_CONNECTION_ALLOWANCE (4 * MIB)

enum {
    CONNECTION_ALLOWANCE_SHARE = 16
};

struct device_cache {
    struct ibv_context *device;
    struct handle_cache cache;
    struct device_cache *next;
};

struct ibv_mr *registration_begin(struct ibv_pd *domain, uint8_t *slab)
{
    struct ibv_mr *region =
        ibv_reg_mr(domain, slab, SLAB_BYTES,
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
    if (region)
        counters.registered_bytes += SLAB_BYTES;
    return region;
}

/* A region that stays keeps its own pages, and they are never lent again. */
void registration_end(struct ibv_mr *region)
{
    int failure = ibv_dereg_mr(region);
    if (failure)
        log_line(LOG_WARN, "cannot deregister a slab (%s): its memory is lost", strerror(failure));
    else
        counters.registered_bytes -= SLAB_BYTES;
}

/*
 * Asks the kernel, which knows of capabilities as well as of the limit. No page is touched.
 * False also if there are no addresses to ask about.
 */
static bool may_lock(uint64_t bytes)
{
    void *range = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        return false;
    bool refused = mlock2(range, bytes, MLOCK_ONFAULT) != 0 && (errno == ENOMEM || errno == EPERM);
    munmap(range, bytes);
    return !refused;
}

static uint64_t lockable_slabs(uint64_t capacity)
{
    struct rlimit limit;
    if (may_lock(capacity + LEAST_CONNECTION_ALLOWANCE) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return capacity / SLAB_BYTES;
    uint64_t allowance =
        max_u64(limit.rlim_cur / CONNECTION_ALLOWANCE_SHARE, LEAST_CONNECTION_ALLOWANCE);
    return limit.rlim_cur > allowance ? (limit.rlim_cur - allowance) / SLAB_BYTES : 0;
}

/* Connections and other programs need regions as well. */
static uint64_t slabs_for(uint64_t device_regions)
{
    return device_regions / 2;
}

bool registration_plan(struct slab_allocator *allocator, uint64_t device_regions)
{
    uint64_t all = allocator->capacity / SLAB_BYTES;
    uint64_t possible = min_u64(lockable_slabs(allocator->capacity), slabs_for(device_regions));
    uint64_t asked = min_u64(allocator->registered_memory / SLAB_BYTES, all);
    uint64_t slabs = asked ? asked : possible;
    if (slabs == 0)
        return false;
    if (asked > possible)
        log_line(LOG_WARN,
                 "--registered-memory is more than the %s that may be registered; leave it out, or "
                 "raise `ulimit -l`",
                 SIZE_TEXT(possible * SLAB_BYTES));
    if (slabs == all)
        return true;

    log_line(asked ? LOG_INFO : LOG_WARN, "keeping at most %s registered for RDMA%s",
             SIZE_TEXT(slabs * SLAB_BYTES),
             asked ? ""
                   : ", so workers serve the rest, which is slower; raise `ulimit -l` "
                     "(LimitMEMLOCK=infinity under systemd)");
    handle_cache_init(&allocator->handles, slabs);
    return true;
}

struct handle_cache *registration_cache_for(struct slab_allocator *allocator,
                                            struct ibv_context *device)
{
    static struct device_cache *known;
    if (allocator->handles.limit > 0)
        return &allocator->handles;
    struct device_cache *entry = known;
    while (entry && entry->device != device)
        entry = entry->next;

    struct ibv_device_attr limits;
    if (!entry && ibv_query_device(device, &limits) == 0 && (entry = calloc(1, sizeof *entry))) {
        *entry = (struct device_cache){.device = device, .next = known};
        known = entry;
        uint64_t slabs = max_u64(slabs_for((uint64_t)limits.max_mr), 1);
        if (slabs < allocator->capacity / SLAB_BYTES) {
            handle_cache_init(&entry->cache, slabs);
            log_line(LOG_WARN,
                     "keeping at most %s registered with %s, which takes no more, so workers serve "
                     "the rest",
                     SIZE_TEXT(slabs * SLAB_BYTES), ibv_get_device_name(device->device));
        }
    }
    return entry && entry->cache.limit > 0 ? &entry->cache : NULL;
}
