/* The thread that talks to one lender. It holds the pool's lock, except while it does talk. */

#include "store/tier/lender_state.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>

/* What a job can still write over RDMA once its servers' processes have frozen is this. */
#define RESERVE_BYTES (12 * MIB)
#define SMALLEST_RESERVE_BYTES MIB
#define ASK_AGAIN_AFTER (100 * MILLISECOND)
#define POLL_INTERVAL (250 * MILLISECOND)
#define RESUME_TIME (2 * SECOND)
#define RENEW_TIME (10 * SECOND)
#define SHORTEST_RECONNECT_PAUSE (10 * MILLISECOND)
#define LONGEST_RECONNECT_PAUSE (500 * MILLISECOND)
enum {
    USED_PER_SLACK = 32
};

static uint32_t index_of(const struct lender_state *state)
{
    return (uint32_t)(state - state->pool->lender_states);
}

/* A server that is being left is still chosen while a better one lends nothing. */
static uint64_t reserve_of(const struct lender_state *state)
{
    const struct lender *lender = &state->lender;
    if (!lender->link)
        return !state->is_in_use ? 0 : lender_slab_bytes(lender) / (lender->disk ? 1 : 2);
    if (!(state->pool->awaited & bit(index_of(state))) && lender_state_is_leaving(state))
        return 0;
    return max_u64(RESERVE_BYTES / state->pool->server_count, SMALLEST_RESERVE_BYTES);
}

static bool wants_more(const struct lender_state *state)
{
    return state->slab_set.free_bytes < reserve_of(state);
}

/* One more is kept, so that a job at the edge does not borrow and return without end. */
static uint64_t free_bytes_kept(const struct lender_state *state)
{
    uint64_t reserve = reserve_of(state);
    return reserve ? reserve + lender_slab_bytes(&state->lender) : 0;
}

static struct borrowed_slab *surplus_borrowed_slab(const struct lender_state *state)
{
    return slab_set_surplus(&state->slab_set, free_bytes_kept(state));
}

/* Only as many as will then be surplus, and only if the job has not just filled the gaps again. */
bool lender_choose_sparse_slabs(struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    struct slab_set *slabs = &state->slab_set;
    slab_set_reopen(slabs);
    uint64_t slack = slabs->free_bytes - min_u64(slabs->free_bytes, free_bytes_kept(state));
    bool had_slack = state->had_slack;
    state->had_slack = slack > slabs->used_bytes / USED_PER_SLACK;
    return had_slack && state->had_slack &&
           slab_set_empty_sparsest(slabs, slack / lender_slab_bytes(&state->lender)) > 0;
}

void lender_thread_prompt(struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    if (!lender_state_is_away(state) &&
        ((wants_more(state) && !state->is_full) || surplus_borrowed_slab(state)))
        pthread_cond_signal(&state->lender_thread_wanted);
}

static void begin_call(struct lender_state *state)
{
    state->asked_at = clock_now();
    mutex_unlock(&state->pool->lock);
}

/* Returns how long it took. */
static uint64_t end_call(struct lender_state *state, int status, const struct error *error)
{
    mutex_lock(&state->pool->lock);
    uint64_t duration = clock_now() - state->asked_at;
    state->asked_at = 0;
    if (state->lender.link) {
        state->server_usage = link_server_usage(state->lender.link);
        if (status < 0 && status != -ENOSPC && !state->pool->closing)
            lender_state_note_away(state, error);
    }
    pthread_cond_broadcast(&state->pool->answered);
    return duration;
}

static void borrow(struct lender_state *state)
{
    struct error error = {"the pager is out of memory"};
    begin_call(state);
    struct borrowed_slab *borrowed = calloc(1, sizeof *borrowed);
    int status = borrowed ? lender_borrow(&state->lender, &borrowed->loan, &error) : -ENOSPC;
    uint64_t duration = min_u64(end_call(state, status, &error), SECOND);

    state->is_full = status == -ENOSPC;
    if (status == 0) {
        slab_set_add(&state->slab_set, borrowed, lender_slab_bytes(&state->lender));
        state->usual_borrow_time = (7 * state->usual_borrow_time + duration) / 8;
    } else {
        state->why_full = error;
        state->refused_at = clock_now();
        slab_set_reopen(&state->slab_set);
        free(borrowed);
    }
}

static void give_back(struct lender_state *state, struct borrowed_slab *borrowed)
{
    struct error error;
    slab_set_remove(&state->slab_set, borrowed);
    begin_call(state);
    int status = lender_return(&state->lender, &borrowed->loan, &error);
    free(borrowed);
    end_call(state, status, &error);
    state->is_full = false;
}

static void exchange_usage(struct lender_state *state)
{
    struct error error;
    enum wire_drainability drainability = lender_state_drainability(state, PENALTY_DRAINING);
    begin_call(state);
    end_call(state, link_poll(state->lender.link, drainability, &error), &error);
    state->polled_at = clock_now();
}

static void note_emptied(struct lender_state *state)
{
    struct pool *pool = state->pool;
    SCOPED_MUTEX(&pool->lock);
    if (state->slab_set.used_bytes > 0)
        log_line(pool->shape.parity ? LOG_WARN : LOG_INFO,
                 "server %s has come back without this job's pages", lender_name(&state->lender));
    slab_set_void(&state->slab_set);
    state->relapses = 0;
    pool->changes++;
}

/* While the server is away, no server channel's thread touches its fresh channel. */
static int open_channels(struct lender_state *state, struct error *error)
{
    struct server_channel *channel;
    LIST_FOREACH (channel, &state->server_channels, link) {
        if (channel->fresh)
            channel_close(channel->fresh);
        channel->fresh = NULL;
        int status = channel_open(state->lender.link, channel->arena, channel->depth,
                                  &channel->fresh, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static void note_back(struct lender_state *state)
{
    struct pool *pool = state->pool;
    state->server_usage = link_server_usage(state->lender.link);
    state->is_full = false;
    state->back_since = clock_now();
    state->epoch++;
    if (pool->has_started) {
        log_line(LOG_INFO, "server %s is back", lender_name(&state->lender));
        pool->changes++;
    }
    pthread_cond_broadcast(&pool->answered);
}

static void note_refusal(struct lender_state *state, bool refuses, const struct error *error)
{
    struct pool *pool = state->pool;
    if (!refuses) {
        state->refusing_since = 0;
        pool->dead &= ~bit(index_of(state));
    } else if (!state->refusing_since) {
        state->refusing_since = clock_now();
        state->why_away = *error;
    } else if (clock_now() - state->refusing_since >= pool->settings->connect_timeout) {
        pool->dead |= bit(index_of(state));
    }
}

static void pause_before_retry(struct lender_state *state, const struct error *error)
{
    log_line(LOG_DEBUG, "cannot connect yet: %s", error->text);
    uint64_t pause = SHORTEST_RECONNECT_PAUSE + (clock_now() - state->away_since) / 8;
    if (!state->pool->closing)
        lender_state_wait(state->pool, &state->lender_thread_wanted,
                          min_u64(pause, LONGEST_RECONNECT_PAUSE));
}

/* Two chunks of a stripe must never meet on one server under two names. */
static int compare_with_others(struct lender_state *state, struct error *error)
{
    const struct pool *pool = state->pool;
    const struct link *link = state->lender.link;
    for (const struct lender_state *other = pool->lender_states;
         other < pool->lender_states + pool->server_count; other++) {
        if (other->has_met && link_same_server(link, other->lender.link))
            return error_set(error, -EEXIST,
                             "servers %s and %s are one and the same; name it once in --servers",
                             link_name(other < state ? other->lender.link : link),
                             link_name(other < state ? link : other->lender.link));
        if (other->has_met && link_same_host(link, other->lender.link))
            state->host = other->host;
    }
    return 0;
}

/* The first time. If the job has started, it is then reconnected to, which opens its channels. */
static void meet(struct lender_state *state)
{
    struct pool *pool = state->pool;
    struct error error;
    mutex_unlock(&pool->lock);
    int status = link_renew(state->lender.link, pool->settings->connect_timeout, &error);
    mutex_lock(&pool->lock);
    if (status == 0)
        status = compare_with_others(state, &error);
    if (status < 0 && !link_failure_may_pass(status) && status != state->meeting_failure &&
        pool->has_started && !pool->closing)
        log_line(LOG_WARN, "not using a server that has come up: %s", error.text);
    note_refusal(state, status == -ECONNREFUSED, &error);
    state->meeting_failure = status;
    state->has_met = status == 0;
    if (status == 0)
        peer_silent_for(link_peer(state->lender.link), pool->settings->server_timeout,
                        &state->why_away);
    if (status < 0) {
        state->why_away = error;
        pthread_cond_broadcast(&pool->answered);
        pause_before_retry(state, &error);
    } else if (pool->has_started) {
        state->away_since = clock_now();
    } else {
        note_back(state);
    }
}

/* Slabs are void before a new session's channels exist, so none is read from the wrong one. */
static void reconnect(struct lender_state *state)
{
    struct pool *pool = state->pool;
    struct error error;
    mutex_unlock(&pool->lock);
    int status = link_resume(state->lender.link, RESUME_TIME, &error);
    bool refuses = status == -ECONNREFUSED;
    if (status == -ESTALE)
        note_emptied(state);
    mutex_lock(&state->server_channels_lock);
    if (status == -ESTALE)
        status = link_renew(state->lender.link, RENEW_TIME, &error);
    if (status == 0)
        status = open_channels(state, &error);
    mutex_lock(&pool->lock);
    mutex_unlock(&state->server_channels_lock);

    note_refusal(state, refuses, &error);
    if (status == 0)
        note_back(state);
    else
        pause_before_retry(state, &error);
}

void *lender_thread_run(void *argument)
{
    struct lender_state *state = argument;
    struct pool *pool = state->pool;
    SCOPED_MUTEX(&pool->lock);
    while (!pool->closing) {
        uint64_t now = clock_now();
        struct borrowed_slab *surplus = surplus_borrowed_slab(state);
        /* With its reserve at hand it is not asked again, and an old refusal means nothing. */
        if (state->is_full && !wants_more(state) && reserve_of(state) > 0)
            state->is_full = false;
        if (state->meeting_failure == -EEXIST)
            break;
        if (state->lender.link && !state->has_met)
            meet(state);
        else if (lender_state_is_away(state) && lender_state_is_unsteady(state) &&
                 !lender_state_is_gone(state))
            lender_state_wait(pool, &state->lender_thread_wanted, LONGEST_RECONNECT_PAUSE);
        else if (lender_state_is_away(state))
            reconnect(state);
        else if (state->lender.link && now - state->polled_at >= POLL_INTERVAL)
            exchange_usage(state);
        else if (surplus)
            give_back(state, surplus);
        else if (wants_more(state) &&
                 (!state->is_full || now - state->refused_at >= ASK_AGAIN_AFTER))
            borrow(state);
        else
            lender_state_wait(pool, &state->lender_thread_wanted,
                              wants_more(state) ? ASK_AGAIN_AFTER : POLL_INTERVAL);
    }
    return NULL;
}
