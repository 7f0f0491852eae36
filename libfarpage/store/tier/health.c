/* The pool's record of how its servers fare, and the server channels that depend on it. */

#include "store/tier/lender_state.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FIRST_WAIT_REPORT (10 * SECOND)
#define WAIT_REPORT_INTERVAL (60 * SECOND)
#define DISK_RETRY_INTERVAL SECOND

/* Over RDMA a frozen server still serves transfers, and could not be reconnected to. */
static bool leaves_lender_thread_waiting(const struct lender_state *state, uint64_t now)
{
    return lender_state_is_overdue(state) && link_transport(state->lender.link) == TRANSPORT_TCP &&
           now - state->asked_at > pool_longest_silence(state->pool);
}

uint64_t pool_longest_silence(const struct pool *pool)
{
    return (pool->shape.parity ? 1 : 5) * SECOND;
}

/* Servers that are only late are not worth a word, and repair speaks of those that it misses. */
static void warn_of_overflow(struct pool *pool, const struct lender_state *state)
{
    const struct lender_state *disk = pool_lender_state(pool, LENDER_DISK);
    if (pool->has_warned_of_overflow || disk->slab_set.used_bytes == 0)
        return;
    if (!lender_state_is_away(state) && !lender_state_can_give_room(state))
        log_line(LOG_WARN, "pages go to %s until servers have room: %s", lender_name(&disk->lender),
                 state->why_full.text);
    else if (!pool->shape.parity && state->has_met && lender_state_is_gone(state))
        log_line(LOG_WARN, "pages go to %s until server %s is back", lender_name(&disk->lender),
                 lender_name(&state->lender));
    else
        return;
    pool->has_warned_of_overflow = true;
}

struct pool_view pool_look(struct pool *pool)
{
    struct pool_view view = {0};
    uint32_t lasting = 0;
    SCOPED_MUTEX(&pool->lock);
    uint64_t now = clock_now();
    for (uint32_t i = 0; i < pool->server_count; i++) {
        struct lender_state *state = &pool->lender_states[i];
        if (leaves_lender_thread_waiting(state, now))
            lender_state_note_away(state, NULL);
        view.away |= lender_state_is_away(state) ? bit(i) : 0;
        view.gone |= lender_state_is_gone(state) ? bit(i) : 0;
        view.holding |= state->slab_set.used_bytes > 0 ? bit(i) : 0;
        view.leaving |= lender_state_is_leaving(state) ? bit(i) : 0;
        bool is_eligible = lender_state_is_eligible(state, COMPACTION_SPARE);
        view.width += view.width < pool->shape.width && is_eligible;
        view.roomy_width += view.roomy_width < pool->shape.width && is_eligible && !state->is_full;
        warn_of_overflow(pool, state);
        lasting += !(view.gone & bit(i)) && lender_state_can_give_room(state);
    }
    view.lacks_spare = lasting < pool->shape.width;
    view.changes = pool->changes;
    return view;
}

bool pool_is_starving(struct pool *pool)
{
    uint32_t answering = 0;
    bool any_overdue = false;
    SCOPED_MUTEX(&pool->lock);
    for (uint32_t i = 0; i < pool->server_count; i++) {
        answering += !lender_state_is_away(&pool->lender_states[i]);
        any_overdue |= lender_state_is_overdue(&pool->lender_states[i]);
    }
    return any_overdue || answering < lender_states_least_width(pool);
}

uint32_t pool_least_width(struct pool *pool)
{
    SCOPED_MUTEX(&pool->lock);
    return lender_states_least_width(pool);
}

uint64_t pool_dead(const struct pool *pool)
{
    return pool->dead;
}

bool pool_may_report_wait(struct pool *pool, uint64_t waited)
{
    if (waited < FIRST_WAIT_REPORT)
        return false;
    uint64_t now = clock_now();
    uint64_t last = pool->wait_reported_at;
    return (last == 0 || now >= last + WAIT_REPORT_INTERVAL) &&
           atomic_compare_exchange_strong(&pool->wait_reported_at, &last, now);
}

void pool_report_disk(struct pool *pool, int code)
{
    struct lender_state *disk = pool_lender_state(pool, LENDER_DISK);
    SCOPED_MUTEX(&pool->lock);
    disk_file_explain(disk->lender.disk, code, &disk->why_full);
    if (disk->broken_until == 0)
        log_line(LOG_WARN, "%s", disk->why_full.text);
    disk->broken_until = clock_now() + DISK_RETRY_INTERVAL;
}

static bool has_lost_chunks(const struct lender_state *state)
{
    return !TAILQ_EMPTY(&state->slab_set.voided);
}

/* Without parities nothing stands in for a server, so the job waits for it as long as it may. */
static enum server_health health_of(const struct pool *pool, const struct lender_state *state)
{
    if (!state->has_met)
        return SERVER_AWAY;
    bool is_overlong = lender_state_is_away(state) &&
                       ((pool->dead & bit((uint32_t)(state - pool->lender_states))) ||
                        clock_now() - state->away_since > pool->settings->server_timeout);
    if (pool->shape.parity ? lender_state_is_gone(state) : is_overlong || has_lost_chunks(state))
        return SERVER_LOST;
    if (lender_state_is_away(state))
        return SERVER_AWAY;
    enum penalty penalty = lender_state_as_candidate(state).penalty;
    if (penalty == PENALTY_DRAINING)
        return SERVER_DRAINING;
    return penalty == PENALTY_NONE ? SERVER_UP : SERVER_AVOIDED;
}

struct store_health pool_health(struct pool *pool, bool lacks_chunks)
{
    struct store_health health = {0};
    uint32_t within_reach = 0;
    mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < pool->server_count; i++) {
        const struct lender_state *state = &pool->lender_states[i];
        health.servers[i] = health_of(pool, state);
        within_reach += !lender_state_is_away(state);
        lacks_chunks |= has_lost_chunks(state) ||
                        (lender_state_is_away(state) && state->slab_set.used_bytes > 0);
    }
    mutex_unlock(&pool->lock);
    health.is_degraded = pool->shape.parity && (lacks_chunks || within_reach < pool->shape.width);
    return health;
}

void pool_name(struct pool *pool, uint64_t lenders, char *text, size_t size)
{
    text[0] = '\0';
    for (; lenders; lenders &= lenders - 1)
        snprintf(text + strlen(text), size - strlen(text), "%s%s", text[0] ? ", " : "",
                 lender_name(pool_lender(pool, (uint32_t)__builtin_ctzll(lenders))));
}

int lender_states_explain(struct pool *pool, uint64_t lenders, int code, struct error *error)
{
    mutex_assert_held(&pool->lock);
    /* A stripe that was written while servers were down does not know which. */
    for (uint32_t i = 0; pool->shape.parity && i < pool->server_count; i++)
        lenders |= lender_state_is_away(&pool->lender_states[i]) ? bit(i) : 0;
    const struct lender_state *first = &pool->lender_states[lenders ? __builtin_ctzll(lenders) : 0];
    struct error cause = first->why_away;
    if (code == -ESTALE)
        error_set(&cause, code, "it was restarted, or its --grace ran out");
    char names[sizeof error->text / 2];
    pool_name(pool, lenders, names, sizeof names);
    if (!pool->shape.parity && code == -ESTALE)
        return error_set(error, code, "server %s has lost this job's pages: %s", names, cause.text);
    if (!pool->shape.parity)
        return error_set(error, code, "%s", cause.text);
    const char *separator = code == -ESTALE ? "" : "; ";
    const char *reason = code == -ESTALE ? "" : cause.text;
    return error_set(error, code,
                     "more servers are lost than the %u that --redundancy survives: %s%s%s",
                     pool->shape.parity, names, separator, reason);
}

int pool_explain(struct pool *pool, uint64_t lenders, int code, struct error *error)
{
    SCOPED_MUTEX(&pool->lock);
    return lender_states_explain(pool, lenders, code, error);
}

void pool_distrust(struct pool *pool, uint32_t lender)
{
    struct lender_state *state = pool_lender_state(pool, lender);
    SCOPED_MUTEX(&pool->lock);
    if (!state->is_distrusted && lender == LENDER_DISK)
        log_line(LOG_WARN, "%s has returned corrupt pages; check that disk",
                 lender_name(&state->lender));
    else if (!state->is_distrusted)
        log_line(
            LOG_WARN,
            "server %s has returned corrupt pages: they are rebuilt from the other servers, and "
            "this one is avoided from now on; check its memory",
            lender_name(&state->lender));
    state->is_distrusted = true;
}

uint32_t pool_changes(const struct pool *pool)
{
    return pool->changes;
}

int pool_add_channel(struct pool *pool, struct server_channel *channel, struct error *error)
{
    struct lender_state *state = &pool->lender_states[channel->lender];
    SCOPED_MUTEX(&state->server_channels_lock);
    mutex_lock(&pool->lock);
    channel->epoch = state->epoch;
    bool away = lender_state_is_away(state);
    mutex_unlock(&pool->lock);

    int status = away ? 0
                      : channel_open(state->lender.link, channel->arena, channel->depth,
                                     &channel->channel, error);
    /* The other servers can stand in for one whose silence nobody has noticed yet. */
    if (status < 0 && status != -ENOMEM && status != -EMFILE && pool->shape.parity) {
        channel->channel = NULL;
        pool_report(pool, channel, error);
        status = 0;
    }
    if (status == 0)
        LIST_INSERT_HEAD(&state->server_channels, channel, link);
    return status;
}

void pool_remove_channel(struct pool *pool, struct server_channel *channel)
{
    struct lender_state *state = &pool->lender_states[channel->lender];
    mutex_lock(&state->server_channels_lock);
    LIST_REMOVE(channel, link);
    mutex_unlock(&state->server_channels_lock);
    if (channel->fresh)
        channel_close(channel->fresh);
    if (channel->channel)
        channel_close(channel->channel);
}

struct channel *pool_refresh(struct pool *pool, struct server_channel *channel)
{
    const struct lender_state *state = &pool->lender_states[channel->lender];
    SCOPED_MUTEX(&pool->lock);
    if (channel->epoch == state->epoch)
        return NULL;
    struct channel *old = channel->channel;
    channel->channel = NULL;
    channel->epoch = state->epoch;
    if (!lender_state_is_away(state)) {
        channel->channel = channel->fresh;
        channel->fresh = NULL;
    }
    return old;
}

void pool_report(struct pool *pool, const struct server_channel *channel, const struct error *cause)
{
    struct lender_state *state = &pool->lender_states[channel->lender];
    SCOPED_MUTEX(&pool->lock);
    if (channel->epoch == state->epoch)
        lender_state_note_away(state, cause);
}
