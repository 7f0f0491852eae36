/* What an account's figures mean. */

#include "store/tier/lender_state.h"

#include "base/clock.h"
#include "base/quantity.h"

#include <errno.h>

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

void account_wait(struct pool *pool, pthread_cond_t *condition, uint64_t longest)
{
    struct timespec deadline = clock_timespec(clock_now() + longest);
    pthread_cond_clockwait(condition, &pool->lock, CLOCK_MONOTONIC, &deadline);
}

void account_describe_silence(const struct account *account, struct error *error)
{
    char waited[QUANTITY_TEXT_BYTES];
    error_set(error, -ETIMEDOUT,
              "server %s has not answered for %s; check that farpage-memserver is running there, "
              "or raise --server-timeout",
              lender_name(&account->lender),
              duration_format(account->pool->settings->server_timeout, waited));
}

bool account_is_gone(const struct account *account)
{
    return account_is_away(account) && clock_now() - account->away_since > GONE_AFTER;
}

bool account_is_unsteady(const struct account *account)
{
    return account->relapses >= RELAPSES_OF_THE_UNSTEADY;
}

static void count_relapse(struct account *account, const struct error *cause)
{
    bool is_relapse = cause && clock_now() - account->back_since < RELAPSE_WITHIN;
    account->relapses = is_relapse ? account->relapses + 1 : 0;
    if (is_relapse && account->relapses == RELAPSES_OF_THE_UNSTEADY)
        log_line(LOG_WARN, "server %s keeps failing, and is avoided where possible: %s",
                 lender_name(&account->lender), cause->text);
}

void account_note_away(struct account *account, const struct error *cause)
{
    if (account_is_away(account))
        return;
    if (cause)
        account->why_away = *cause;
    else
        account_describe_silence(account, &account->why_away);
    log_line(LOG_INFO, "server %s is away: %s", lender_name(&account->lender),
             cause ? cause->text : "it does not answer");
    count_relapse(account, cause);
    account->epoch++;
    account->away_since = clock_now();
    account->pool->outages++;
    account->pool->changes++;
    link_abort_call(account->lender.link);
    pthread_cond_signal(&account->keeper_wanted);
    pthread_cond_broadcast(&account->pool->answered);
}

bool account_has_room(const struct account *account, uint32_t spare)
{
    return account->holdings.free_bytes > (uint64_t)spare * account->holdings.chunk_bytes;
}

bool account_can_give_room(const struct account *account)
{
    return account_has_room(account, COMPACTION_SPARE) || !account->is_full;
}

bool account_is_overdue(const struct account *account)
{
    uint64_t least = account->pool->shape.parity ? OVERDUE_WITH_REDUNDANCY_AFTER : OVERDUE_AFTER;
    return account->lender.link && account->asked_at &&
           clock_now() - account->asked_at >
               max_u64(least, OVERDUE_AFTER_USUAL_TIMES * account->usual_borrow_time);
}

bool account_is_eligible(const struct account *account, uint32_t spare)
{
    if ((!account->lender.link && !account->lender.disk) || account_is_away(account) ||
        (account->broken_until && clock_now() < account->broken_until))
        return false;
    return account_has_room(account, spare) || (!account->is_full && !account_is_overdue(account));
}

/* One that is only slow may be back, and another die, before repair has made up for it. */
static bool is_lost(const struct account *account, uint64_t now)
{
    uint64_t silent_since = account_is_away(account) ? account->away_since : account->asked_at;
    return account->refusing_since ||
           (silent_since && now - silent_since > account->pool->settings->server_timeout);
}

uint64_t accounts_not_lost(const struct pool *pool)
{
    uint64_t servers = 0;
    uint64_t now = clock_now();
    for (uint32_t i = 0; i < pool->server_count; i++)
        servers |= pool->accounts[i].has_met && !is_lost(&pool->accounts[i], now) ? bit(i) : 0;
    return servers;
}

uint32_t accounts_least_width(const struct pool *pool)
{
    return (uint32_t)max_u64(pool->shape.data,
                             min_u64(bit_count(accounts_not_lost(pool)), pool->shape.width));
}

static enum standing standing_of(const struct account *account)
{
    if (account->news.draining)
        return STANDING_DRAINING;
    return account->is_distrusted || account_is_unsteady(account) ? STANDING_DISTRUSTED
                                                                  : STANDING_GOOD;
}

struct candidate account_as_candidate(const struct account *account)
{
    const struct server_news *news = &account->news;
    return (struct candidate){
        .standing = standing_of(account),
        .host = account->host,
        .jobs = news->jobs,
        .held = account->holdings.used_bytes,
        .room = account->holdings.free_bytes + news->capacity - min_u64(news->lent, news->capacity),
    };
}

enum stance account_stance(const struct account *account, enum standing standing)
{
    const struct pool *pool = account->pool;
    uint32_t up = 0;
    uint32_t with_room = 0;
    uint64_t room = 0;
    for (const struct account *other = pool->accounts; other < pool->accounts + pool->server_count;
         other++) {
        if (other == account || account_is_gone(other) || standing_of(other) >= standing)
            continue;
        up++;
        with_room += account_can_give_room(other);
        room += account_as_candidate(other).room;
    }
    if (up < pool->shape.width)
        return STANCE_TOO_FEW_SERVERS;
    return with_room < pool->shape.width || room < account->holdings.used_bytes ? STANCE_NO_ROOM
                                                                                : STANCE_CAN_LEAVE;
}

bool account_is_leaving(const struct account *account)
{
    enum standing standing = standing_of(account);
    return standing != STANDING_GOOD && account_stance(account, standing) == STANCE_CAN_LEAVE;
}
