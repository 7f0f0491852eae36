#pragma once

/* What the pool's own files share. */

#include "store/tier/placement.h"
#include "store/tier/pool.h"

#include <pthread.h>

/* The job's dealings with one lender. It is under the pool's lock, unless a field says not. */
struct account {
    struct pool *pool;
    struct lender lender; /* Only the keeper makes calls. */
    uint32_t host;
    pthread_t keeper;
    bool has_keeper;
    pthread_cond_t keeper_wanted;

    struct holdings holdings;
    struct server_news news;
    bool is_distrusted;
    bool is_full;
    bool is_in_use;        /* For the local tier: it has been asked for a chunk. */
    uint64_t broken_until; /* For the disk, after a write has failed. */
    bool had_slack;        /* At the last choice of sparse slabs. */
    struct error why_full;
    uint64_t refused_at;
    uint64_t polled_at;
    uint64_t asked_at; /* 0 unless a call is out. */
    uint64_t usual_borrow_time;

    bool has_met;
    int meeting_failure;     /* Of the latest attempt, until then. */
    uint64_t refusing_since; /* 0 unless its port refused the latest attempt to reconnect. */
    uint32_t epoch;          /* Odd while the server is away. Older channels are of no more use. */
    uint64_t away_since;
    uint64_t back_since;
    uint32_t relapses; /* Connections in a row that broke as soon as they were made. */
    struct error why_away;
    pthread_mutex_t docks_lock; /* Held while channels are opened. Comes before the pool's. */
    LIST_HEAD(, dock) docks;
};

struct pool {
    const struct settings *settings;
    struct shape shape;
    pthread_mutex_t lock;
    pthread_cond_t answered;
    bool has_started;
    bool closing;
    bool has_warned_of_overflow;
    _Atomic uint64_t dead;
    _Atomic uint64_t wait_reported_at;
    struct tier_usage usage;
    _Atomic uint32_t changes;
    _Atomic uint64_t outages;
    uint32_t stripes_placed;
    uint64_t awaited; /* The lenders whose next slab the writer is waiting for. */
    uint32_t server_count;
    struct account accounts[]; /* The servers', and then the local tier's. */
};

enum {
    LOCAL_LENDERS = 2
};

static inline struct account *pool_account(struct pool *pool, uint32_t lender)
{
    return &pool->accounts[lender < LENDER_DISK ? lender
                                                : pool->server_count + lender - LENDER_DISK];
}

static inline struct account *pool_accounts_end(struct pool *pool)
{
    return pool->accounts + pool->server_count + LOCAL_LENDERS;
}

/* The keeper's thread. */
void *account_keep(void *argument);

/* The rest needs the pool's lock. */

void account_wait(struct pool *pool, pthread_cond_t *condition, uint64_t longest);

static inline bool account_is_away(const struct account *account)
{
    return account->epoch % 2 == 1;
}

/* Away for too long to wait for. */
bool account_is_gone(const struct account *account);

/* It can be reconnected to, and yet keeps failing. */
bool account_is_unsteady(const struct account *account);

/* `cause` is NULL if it fell silent. */
void account_note_away(struct account *account, const struct error *cause);
void account_describe_silence(const struct account *account, struct error *error);

/* Wakes the keeper if there is a slab to borrow or to return. */
void account_prompt_keeper(struct account *account);

/* As pool_choose_sparse_slabs() and pool_least_width(). */
bool account_choose_sparse_slabs(struct account *account);
uint32_t accounts_least_width(const struct pool *pool);

uint64_t accounts_not_lost(const struct pool *pool);

bool account_has_room(const struct account *account, uint32_t spare);

/* It has room, or has not refused to lend more. */
bool account_can_give_room(const struct account *account);

bool account_is_overdue(const struct account *account);

/* It is up, and has room or can be expected to lend some. */
bool account_is_eligible(const struct account *account, uint32_t spare);
struct candidate account_as_candidate(const struct account *account);

/* Its chunks should move to other servers, and can. */
bool account_is_leaving(const struct account *account);

/* Whether they could, if it had this standing. */
enum stance account_stance(const struct account *account, enum standing standing);
