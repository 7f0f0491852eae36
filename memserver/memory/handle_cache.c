#include "memory/handle_cache.h"

#include "base/clock.h"
#include "base/log.h"
#include "diagnostics/counters.h"
#include "memory/registration.h"

/* What a job posted within its lease has long finished by then. */
#define RECALL_TIME (2 * HANDLE_LEASE)
#define DISPLACE_AGAIN_AFTER SECOND
#define REGISTER_AGAIN_AFTER SECOND

enum {
    HANDLES_COMPARED = 16
};

void handle_cache_init(struct handle_cache *cache, uint64_t slabs)
{
    *cache = (struct handle_cache){.limit = slabs};
    mutex_init(&cache->lock, RANK_HANDLE_CACHE);
    TAILQ_INIT(&cache->granted);
    TAILQ_INIT(&cache->recalled);
}

/* Only the lock keeps another session's slab and domain from being freed. */
static void deregister(struct handle_cache *cache, struct cached_handle *handle)
{
    mutex_assert_held(&cache->lock);
    TAILQ_REMOVE(handle->state == HANDLE_GRANTED ? &cache->granted : &cache->recalled, handle,
                 link);
    registration_end(handle->region);
    handle->region = NULL;
    cache->used--;
}

static bool is_unanswered(const struct cached_handle *handle)
{
    return handle->state == HANDLE_RECALLED || handle->state == HANDLE_REVOKED;
}

static void drop(struct handle_cache *cache, struct cached_handle *handle)
{
    if (handle->region)
        deregister(cache, handle);
    if (is_unanswered(handle))
        LIST_REMOVE(handle, unanswered_link);
    handle->state = HANDLE_ABSENT;
}

static void revoke_overdue(struct handle_cache *cache, uint64_t now)
{
    struct cached_handle *oldest = TAILQ_FIRST(&cache->recalled);
    if (oldest && now - oldest->recalled_at >= RECALL_TIME) {
        log_line(LOG_DEBUG, "revoking a handle whose job has not answered its recall");
        deregister(cache, oldest);
        oldest->state = HANDLE_REVOKED;
    }
}

/* Each search goes on where the last one stopped. */
static struct cached_handle *coldest_granted(struct handle_cache *cache, uint64_t now)
{
    struct cached_handle *coldest = TAILQ_FIRST(&cache->granted);
    for (int i = 0; coldest && i < HANDLES_COMPARED; i++) {
        struct cached_handle *next = TAILQ_FIRST(&cache->granted);
        TAILQ_REMOVE(&cache->granted, next, link);
        TAILQ_INSERT_TAIL(&cache->granted, next, link);
        if (heat_at(next->heat, now) < heat_at(coldest->heat, now))
            coldest = next;
    }
    return coldest;
}

static void displace_colder(struct handle_cache *cache, struct cached_handle *candidate,
                            uint64_t now)
{
    if (now - candidate->displaced_at < DISPLACE_AGAIN_AFTER)
        return;
    struct cached_handle *victim = coldest_granted(cache, now);
    if (!victim || !heat_displaces(candidate->heat, victim->heat, now))
        return;
    candidate->displaced_at = victim->recalled_at = now;
    cache->bar = victim->heat;
    heat_add(&cache->bar, HEAT_MARGIN / 2, now);
    victim->state = HANDLE_RECALLED;
    TAILQ_REMOVE(&cache->granted, victim, link);
    TAILQ_INSERT_TAIL(&cache->recalled, victim, link);
    LIST_INSERT_HEAD(&victim->owner->unanswered, victim, unanswered_link);
    counters.handle_recalls++;
}

/* Pinning a slab is slow, so it lets go of the lock meanwhile. */
static void admit(struct handle_cache *cache, struct cached_handle *handle, struct ibv_pd *domain)
{
    cache->used++;
    handle->state = HANDLE_REGISTERING;
    mutex_unlock(&cache->lock);
    struct ibv_mr *region = registration_begin(domain, handle->memory);
    mutex_lock(&cache->lock);

    handle->region = region;
    handle->state = region ? HANDLE_GRANTED : HANDLE_ABSENT;
    if (region) {
        handle->serial = ++handle->owner->serial;
        TAILQ_INSERT_TAIL(&cache->granted, handle, link);
    } else {
        cache->used--;
        cache->refused_at = clock_now();
    }
}

static void consider(struct handle_cache *cache, struct cached_handle *handle,
                     struct ibv_pd *domain, uint64_t now)
{
    revoke_overdue(cache, now);
    if (cache->used == cache->limit || now - cache->refused_at < REGISTER_AGAIN_AFTER)
        displace_colder(cache, handle, now);
    /* Room that a recall has made is not for the first slab that happens to miss. */
    else if (heat_at(handle->heat, now) > heat_at(cache->bar, now))
        admit(cache, handle, domain);
}

struct grant handle_cache_miss(struct handle_cache *cache, struct cached_handle *handle,
                               struct ibv_pd *domain)
{
    SCOPED_MUTEX(&cache->lock);
    uint64_t now = clock_now();
    heat_add(&handle->heat, 1, now);
    if (handle->state == HANDLE_ABSENT)
        consider(cache, handle, domain, now);
    if (handle->state != HANDLE_GRANTED)
        return (struct grant){0};
    return (struct grant){handle->serial, (uintptr_t)handle->memory, handle->region->rkey, 0};
}

void handle_cache_report(struct handle_cache *cache, struct cached_handle *handle,
                         const struct handle_report *report)
{
    SCOPED_MUTEX(&cache->lock);
    heat_add(&handle->heat, (uint64_t)report->reads + report->writes, clock_now());
    if (is_unanswered(handle) && report->released == handle->serial)
        drop(cache, handle);
}

uint32_t handle_cache_recalls(struct handle_cache *cache, const struct handle_owner *owner,
                              struct recall recalls[MAX_RECALLS])
{
    uint32_t count = 0;
    SCOPED_MUTEX(&cache->lock);
    for (const struct cached_handle *handle = LIST_FIRST(&owner->unanswered);
         handle && count < MAX_RECALLS; handle = LIST_NEXT(handle, unanswered_link))
        recalls[count++] = (struct recall){handle->serial, handle->slab, 0};
    return count;
}

void handle_cache_forget(struct handle_cache *cache, struct cached_handle *handle)
{
    SCOPED_MUTEX(&cache->lock);
    drop(cache, handle);
}
