#pragma once

/* What the pool's own files share. */

#include "base/mutex.h"
#include "net/wire/peer.h"
#include "store/tier/placement.h"
#include "store/tier/pool.h"

#include <pthread.h>

/* The job's dealings with one lender. It is under the pool's lock, unless a field says not. */
struct lender_state {
    struct pool *pool;
    struct lender lender; /* Only the lender thread makes calls. */
    uint32_t host;
    pthread_t lender_thread;
    bool has_lender_thread;
    pthread_cond_t lender_thread_wanted;

    struct slab_set slab_set;
    struct wire_server_usage server_usage;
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
    struct mutex server_channels_lock; /* Held while channels are opened. */
    LIST_HEAD(, server_channel) server_channels;
};

struct pool {
    const struct settings *settings;
    struct shape shape;
    struct mutex lock;
    pthread_cond_t answered;
    bool has_started;
    bool closing;
    bool has_warned_of_overflow;
    _Atomic uint64_t dead;
    _Atomic uint64_t wait_reported_at;
    struct pool_usage usage;
    _Atomic uint32_t changes;
    uint32_t stripes_placed;
    uint64_t awaited; /* The lenders whose next slab the writer is waiting for. */
    uint32_t server_count;
    struct lender_state lender_states[]; /* The servers', and then the local tier's. */
};

enum {
    LOCAL_LENDERS = 2
};

static inline struct lender_state *pool_lender_state(struct pool *pool, uint32_t lender)
{
    return &pool->lender_states[lender < LENDER_DISK ? lender
                                                     : pool->server_count + lender - LENDER_DISK];
}

static inline struct lender_state *pool_lender_states_end(struct pool *pool)
{
    return pool->lender_states + pool->server_count + LOCAL_LENDERS;
}

/* The lender thread. */
void *lender_thread_run(void *argument);

void lender_state_wait(struct pool *pool, pthread_cond_t *condition, uint64_t longest);

static inline bool lender_state_is_away(const struct lender_state *state)
{
    return state->epoch % 2 == 1;
}

/* Away for too long to wait for. */
bool lender_state_is_gone(const struct lender_state *state);

/* It can be reconnected to, and yet keeps failing. */
bool lender_state_is_unsteady(const struct lender_state *state);

/* `cause` is NULL if it fell silent. */
void lender_state_note_away(struct lender_state *state, const struct error *cause);

/* Wakes the lender thread if there is a slab to borrow or to return. */
void lender_thread_prompt(struct lender_state *state);

/* As pool_choose_sparse_slabs(), pool_least_width() and pool_explain(). */
bool lender_choose_sparse_slabs(struct lender_state *state);
uint32_t lender_states_least_width(const struct pool *pool);
int lender_states_explain(struct pool *pool, uint64_t lenders, int code, struct error *error);

uint64_t lender_states_not_lost(const struct pool *pool);

bool lender_state_has_room(const struct lender_state *state, uint32_t spare);

/* It has room, or has not refused to lend more. */
bool lender_state_can_give_room(const struct lender_state *state);

bool lender_state_is_overdue(const struct lender_state *state);

/* It is up, and has room or can be expected to lend some. */
bool lender_state_is_eligible(const struct lender_state *state, uint32_t spare);
struct candidate lender_state_as_candidate(const struct lender_state *state);

/* Its chunks should move to other servers, and can. */
bool lender_state_is_leaving(const struct lender_state *state);

/* Whether they could, if it had this penalty. */
enum wire_drainability lender_state_drainability(const struct lender_state *state,
                                                 enum penalty penalty);
