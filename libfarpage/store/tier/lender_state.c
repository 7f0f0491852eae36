/* What a lender state's figures mean. */

#include "store/tier/lender_state.h"

#include "base/clock.h"

/* A job with redundancy has somewhere else to write. */
#define OVERDUE_AFTER (250 * MILLISECOND)
#define OVERDUE_WITH_REDUNDANCY_AFTER (80 * MILLISECOND)
/* A broken connection to a healthy server is back sooner, and needs no repair. */
#define GONE_AFTER (250 * MILLISECOND)
#define RELAPSE_WITHIN SECOND
enum {
    OVERDUE_AFTER_USUAL_TIMES = 8,
    RELAPSES_OF_THE_UNSTEADY = 4,
};

void lender_state_wait(struct pool *pool, pthread_cond_t *condition, uint64_t longest)
{
    mutex_wait_until(&pool->lock, condition, clock_now() + longest);
}

bool lender_state_is_gone(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    return lender_state_is_away(state) && clock_now() - state->away_since > GONE_AFTER;
}

bool lender_state_is_unsteady(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    return state->relapses >= RELAPSES_OF_THE_UNSTEADY;
}

static void count_relapse(struct lender_state *state, const struct error *cause)
{
    bool is_relapse = cause && clock_now() - state->back_since < RELAPSE_WITHIN;
    state->relapses = is_relapse ? state->relapses + 1 : 0;
    if (is_relapse && state->relapses == RELAPSES_OF_THE_UNSTEADY)
        log_line(LOG_WARN, "server %s keeps failing, and is avoided where possible: %s",
                 lender_name(&state->lender), cause->text);
}

void lender_state_note_away(struct lender_state *state, const struct error *cause)
{
    mutex_assert_held(&state->pool->lock);
    if (lender_state_is_away(state))
        return;
    if (cause)
        state->why_away = *cause;
    else
        peer_silent_for(link_peer(state->lender.link), state->pool->settings->server_timeout,
                        &state->why_away);
    log_line(LOG_INFO, "server %s is away: %s", lender_name(&state->lender),
             cause ? cause->text : "it does not answer");
    count_relapse(state, cause);
    state->epoch++;
    state->away_since = clock_now();
    state->pool->usage.outages++;
    state->pool->changes++;
    link_abort_call(state->lender.link);
    pthread_cond_signal(&state->lender_thread_wanted);
    pthread_cond_broadcast(&state->pool->answered);
}

bool lender_state_has_room(const struct lender_state *state, uint32_t spare)
{
    mutex_assert_held(&state->pool->lock);
    return state->slab_set.free_bytes > (uint64_t)spare * state->slab_set.chunk_bytes;
}

bool lender_state_can_give_room(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    return lender_state_has_room(state, COMPACTION_SPARE) || !state->is_full;
}

bool lender_state_is_overdue(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    uint64_t least = state->pool->shape.parity ? OVERDUE_WITH_REDUNDANCY_AFTER : OVERDUE_AFTER;
    return state->lender.link && state->asked_at &&
           clock_now() - state->asked_at >
               max_u64(least, OVERDUE_AFTER_USUAL_TIMES * state->usual_borrow_time);
}

bool lender_state_is_eligible(const struct lender_state *state, uint32_t spare)
{
    mutex_assert_held(&state->pool->lock);
    if ((!state->lender.link && !state->lender.disk) || lender_state_is_away(state) ||
        (state->broken_until && clock_now() < state->broken_until))
        return false;
    return lender_state_has_room(state, spare) ||
           (!state->is_full && !lender_state_is_overdue(state));
}

/* One that is only slow may be back, and another die, before repair has made up for it. */
static bool is_lost(const struct lender_state *state, uint64_t now)
{
    uint64_t silent_since = lender_state_is_away(state) ? state->away_since : state->asked_at;
    return state->refusing_since ||
           (silent_since && now - silent_since > state->pool->settings->server_timeout);
}

uint64_t lender_states_not_lost(const struct pool *pool)
{
    mutex_assert_held(&pool->lock);
    uint64_t servers = 0;
    uint64_t now = clock_now();
    for (uint32_t i = 0; i < pool->server_count; i++)
        servers |=
            pool->lender_states[i].has_met && !is_lost(&pool->lender_states[i], now) ? bit(i) : 0;
    return servers;
}

uint32_t lender_states_least_width(const struct pool *pool)
{
    return (uint32_t)max_u64(pool->shape.data,
                             min_u64(bit_count(lender_states_not_lost(pool)), pool->shape.width));
}

static enum penalty penalty_of(const struct lender_state *state)
{
    if (state->server_usage.health != WIRE_HEALTH_UP)
        return PENALTY_DRAINING;
    return state->is_distrusted || lender_state_is_unsteady(state) ? PENALTY_DISTRUSTED
                                                                   : PENALTY_NONE;
}

struct candidate lender_state_as_candidate(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    const struct wire_server_usage *server_usage = &state->server_usage;
    return (struct candidate){
        .penalty = penalty_of(state),
        .host = state->host,
        .jobs = server_usage->jobs,
        .held = state->slab_set.used_bytes,
        .room = state->slab_set.free_bytes + server_usage->capacity -
                min_u64(server_usage->lent, server_usage->capacity),
    };
}

enum wire_drainability lender_state_drainability(const struct lender_state *state,
                                                 enum penalty penalty)
{
    mutex_assert_held(&state->pool->lock);
    const struct pool *pool = state->pool;
    uint32_t up = 0;
    uint32_t with_room = 0;
    uint64_t room = 0;
    for (const struct lender_state *other = pool->lender_states;
         other < pool->lender_states + pool->server_count; other++) {
        if (other == state || lender_state_is_gone(other) || penalty_of(other) >= penalty)
            continue;
        up++;
        with_room += lender_state_can_give_room(other);
        room += lender_state_as_candidate(other).room;
    }
    if (up < pool->shape.width)
        return WIRE_TOO_FEW_SERVERS;
    return with_room < pool->shape.width || room < state->slab_set.used_bytes ? WIRE_NO_ROOM
                                                                              : WIRE_CAN_LEAVE;
}

bool lender_state_is_leaving(const struct lender_state *state)
{
    mutex_assert_held(&state->pool->lock);
    enum penalty penalty = penalty_of(state);
    return penalty != PENALTY_NONE && lender_state_drainability(state, penalty) == WIRE_CAN_LEAVE;
}
