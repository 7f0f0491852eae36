#pragma once

#include "base/mutex.h"
#include "memory/heat.h"
#include "net/wire/procedure.h"

#include <infiniband/verbs.h>
#include <sys/queue.h>

enum handle_state {
    HANDLE_ABSENT,
    HANDLE_REGISTERING,
    HANDLE_GRANTED,
    HANDLE_RECALLED, /* Still registered, until its job answers or has had its time. */
    HANDLE_REVOKED,  /* No longer registered, but its job has yet to answer. */
};

/* A session's part of the cache. */
struct handle_owner {
    uint64_t serial;
    LIST_HEAD(, cached_handle) unanswered;
};

/* A slab's part. The session sets the first three fields, and the rest start as zeros. */
struct cached_handle {
    struct handle_owner *owner;
    uint32_t slab;
    uint8_t *memory;

    enum handle_state state;
    struct ibv_mr *region;
    uint64_t serial;
    struct heat heat;
    uint64_t recalled_at;
    uint64_t displaced_at; /* When it last had another handle recalled. */
    TAILQ_ENTRY(cached_handle) link;
    LIST_ENTRY(cached_handle) unanswered_link;
};

TAILQ_HEAD(handle_list, cached_handle);

/*
 * Which slabs are registered with the network card, when not all can be. A transfer that misses is
 * served by a worker, so none waits for room here.
 *
 * used = registering + granted + recalled <= limit.
 */
struct handle_cache {
    struct mutex lock; /* Also over all owners and handles. */
    uint64_t limit;
    uint64_t used;
    uint64_t refused_at; /* By the card or the kernel, which may allow less than the limit. */
    struct heat bar;     /* That of the latest handle to be recalled. */
    struct handle_list granted;
    struct handle_list recalled; /* The oldest first. */
};

void handle_cache_init(struct handle_cache *cache, uint64_t slabs);

/* Counts a miss, and returns the slab's handle if it has or deserves one. Hold the slab. */
struct grant handle_cache_miss(struct handle_cache *cache, struct cached_handle *handle,
                               struct ibv_pd *domain);

void handle_cache_report(struct handle_cache *cache, struct cached_handle *handle,
                         const struct handle_report *report);

/* Returns how many it has listed. */
uint32_t handle_cache_recalls(struct handle_cache *cache, const struct handle_owner *owner,
                              struct recall recalls[MAX_RECALLS]);

/* Once this returns, no queue pair can reach the slab. */
void handle_cache_forget(struct handle_cache *cache, struct cached_handle *handle);
