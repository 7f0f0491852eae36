#include "session/session.h"

#include "base/mutex.h"
#include "memory/registration.h"
#include "net/rdma/device.h"
#include "settings/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    FIRST_TABLE_LENGTH = 64
};

/* Only the control connection's thread changes the table, so it alone may read it unlocked. */
struct session {
    struct slab_allocator *allocator;
    char name[ADDRESS_TEXT_BYTES];
    struct wire_token token;
    uint32_t loans;
    uint32_t last_lent;
    struct handle_owner handles;
    struct handle_cache *_Atomic cache;

    struct mutex lock;
    pthread_cond_t members_left;
    bool ended;
    LIST_HEAD(, member) members;
    uint32_t member_count;
    uint32_t awaited_members;
    struct ibv_pd *_Atomic domain; /* Set once. */
    struct lent_slab **table;      /* By id. */
    uint32_t table_length;
    uint32_t first_free_id; /* None below it is free. */
    uint32_t slab_count;    /* Includes those that only a transfer still holds. */
};

struct session *session_begin(struct slab_allocator *allocator, const char *name)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session || getentropy(&session->token, sizeof session->token) != 0) {
        free(session);
        return NULL;
    }
    session->allocator = allocator;
    session->cache = allocator->handles.limit > 0 ? &allocator->handles : NULL;
    snprintf(session->name, sizeof session->name, "%s", name);
    mutex_init(&session->lock, RANK_SESSION);
    pthread_cond_init(&session->members_left, NULL);
    return session;
}

static void unlock_and_free_if_unused(struct session *session)
{
    bool unused = session->ended && LIST_EMPTY(&session->members);
    mutex_unlock(&session->lock);
    if (!unused)
        return;
    if (session->domain)
        ibv_dealloc_pd(session->domain);
    pthread_cond_destroy(&session->members_left);
    free(session->table);
    free(session);
}

void session_cut_members(struct session *session)
{
    SCOPED_MUTEX(&session->lock);
    struct member *member;
    LIST_FOREACH (member, &session->members, link) {
        member->is_awaited = member->cut(member);
        session->awaited_members += member->is_awaited;
    }
    while (session->awaited_members > 0)
        mutex_wait(&session->lock, &session->members_left);
}

void session_end(struct session *session)
{
    session_cut_members(session);
    for (uint32_t id = 0; id < session->table_length; id++)
        session_take_back(session, id);

    mutex_lock(&session->lock);
    session->ended = true;
    unlock_and_free_if_unused(session);
}

bool session_join(struct session *session, struct member *member)
{
    SCOPED_MUTEX(&session->lock);
    bool has_room = session->member_count < MAX_MEMBERS;
    session->member_count += has_room;
    if (has_room)
        LIST_INSERT_HEAD(&session->members, member, link);
    return has_room;
}

void session_leave(struct session *session, struct member *member)
{
    mutex_lock(&session->lock);
    LIST_REMOVE(member, link);
    session->member_count--;
    if (member->is_awaited && --session->awaited_members == 0)
        pthread_cond_signal(&session->members_left);
    unlock_and_free_if_unused(session);
}

uint64_t session_held_bytes(struct session *session)
{
    SCOPED_MUTEX(&session->lock);
    return session->slab_count * SLAB_BYTES;
}

const char *session_name(const struct session *session)
{
    return session->name;
}

struct wire_token session_token(const struct session *session)
{
    return session->token;
}

struct ibv_pd *session_domain(struct session *session, struct ibv_context *device)
{
    mutex_lock(&session->lock);
    if (!session->domain)
        session->domain = ibv_alloc_pd(device);
    struct ibv_pd *domain = session->domain;
    mutex_unlock(&session->lock);
    return domain && domain->context == device ? domain : NULL;
}

/* Leaves `first_free_id` at a free entry. */
static bool make_room(struct session *session)
{
    while (session->first_free_id < session->table_length && session->table[session->first_free_id])
        session->first_free_id++;
    if (session->first_free_id < session->table_length)
        return true;

    uint32_t length = session->table_length ? 2 * session->table_length : FIRST_TABLE_LENGTH;
    SCOPED_MUTEX(&session->lock);
    struct lent_slab **table = reallocarray(session->table, length, sizeof(struct lent_slab *));
    if (table) {
        session->table = table;
        while (session->table_length < length)
            table[session->table_length++] = NULL;
    }
    return table != NULL;
}

void session_use_cache(struct session *session, struct handle_cache *cache)
{
    if (cache)
        session->cache = cache;
}

static enum wire_status register_slab(struct session *session, struct lent_slab *slab)
{
    struct ibv_pd *domain = session->domain;
    if (!domain)
        return WIRE_BAD_REQUEST;
    slab->region = registration_begin(domain, slab->memory);
    /* After its device is removed, the job is about to go on over TCP, and needs no key. */
    return slab->region || !rdma_device_is_present(domain->context) ? WIRE_OK
                                                                    : WIRE_CANNOT_REGISTER;
}

static void free_slab(struct session *session, struct lent_slab *slab)
{
    if (slab->region)
        registration_end(slab->region);
    if (session->cache)
        handle_cache_forget(session->cache, &slab->handle);
    if (slab->memory)
        slab_allocator_take_back(session->allocator, session->name, slab->memory);
    free(slab);
}

enum wire_status session_lend(struct session *session, bool for_rdma, struct wire_answer *answer)
{
    if (session->allocator->quota && session_held_bytes(session) >= session->allocator->quota)
        return WIRE_OVER_QUOTA;
    struct lent_slab *slab = make_room(session) ? calloc(1, sizeof *slab) : NULL;
    if (!slab)
        return WIRE_NO_MEMORY;
    enum wire_status status = slab_allocator_lend(session->allocator, session->name, &slab->memory);
    if (status == WIRE_OK && for_rdma && !session->cache)
        status = register_slab(session, slab);
    if (status != WIRE_OK) {
        free_slab(session, slab);
        return status;
    }

    answer->slab = session->last_lent = session->first_free_id;
    answer->loans = ++session->loans;
    if (slab->region) {
        answer->remote_key = slab->region->rkey;
        answer->remote_address = (uintptr_t)slab->memory;
    }
    slab->handle = (struct cached_handle){
        .owner = &session->handles, .slab = answer->slab, .memory = slab->memory};
    slab->holders = 1;
    SCOPED_MUTEX(&session->lock);
    session->table[answer->slab] = slab;
    session->slab_count++;
    return WIRE_OK;
}

void session_recount(const struct session *session, struct wire_answer *answer)
{
    answer->loans = session->loans;
    answer->slab = session->last_lent;
}

enum wire_status session_take_back(struct session *session, uint32_t id)
{
    struct lent_slab *slab = id < session->table_length ? session->table[id] : NULL;
    if (!slab)
        return WIRE_NO_SLAB;
    mutex_lock(&session->lock);
    session->table[id] = NULL;
    mutex_unlock(&session->lock);
    session->first_free_id = (uint32_t)min_u64(session->first_free_id, id);
    session_release(session, slab);
    return WIRE_OK;
}

struct lent_slab *session_hold(struct session *session, uint32_t id)
{
    SCOPED_MUTEX(&session->lock);
    struct lent_slab *slab = id < session->table_length ? session->table[id] : NULL;
    if (slab)
        slab->holders++;
    return slab;
}

void session_release(struct session *session, struct lent_slab *slab)
{
    mutex_lock(&session->lock);
    bool was_last = --slab->holders == 0;
    mutex_unlock(&session->lock);
    if (!was_last)
        return;

    /* Wiping is slow, and the job's other transfers need the lock. */
    free_slab(session, slab);
    mutex_lock(&session->lock);
    session->slab_count--;
    mutex_unlock(&session->lock);
}

struct grant session_miss(struct session *session, struct lent_slab *slab)
{
    struct ibv_pd *domain = session->cache ? session->domain : NULL;
    return domain ? handle_cache_miss(session->cache, &slab->handle, domain) : (struct grant){0};
}

void session_report(struct session *session, const struct handle_report *report)
{
    struct lent_slab *slab = session->cache ? session_hold(session, report->slab) : NULL;
    if (!slab)
        return;
    handle_cache_report(session->cache, &slab->handle, report);
    session_release(session, slab);
}

uint32_t session_recalls(struct session *session, struct recall recalls[MAX_RECALLS])
{
    return session->cache ? handle_cache_recalls(session->cache, &session->handles, recalls) : 0;
}
