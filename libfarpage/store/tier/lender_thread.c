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

static uint32_t index_of(const struct account *account)
{
    return (uint32_t)(account - account->pool->accounts);
}

/* A server that is being left is still chosen while a better one lends nothing. */
static uint64_t reserve_of(const struct account *account)
{
    const struct lender *lender = &account->lender;
    if (!lender->link)
        return !account->is_in_use ? 0 : lender_slab_bytes(lender) / (lender->disk ? 1 : 2);
    if (!(account->pool->awaited & bit(index_of(account))) && account_is_leaving(account))
        return 0;
    return max_u64(RESERVE_BYTES / account->pool->server_count, SMALLEST_RESERVE_BYTES);
}

static bool wants_more(const struct account *account)
{
    return account->holdings.free_bytes < reserve_of(account);
}

/* One more is kept, so that a job at the edge does not borrow and return without end. */
static uint64_t free_bytes_kept(const struct account *account)
{
    uint64_t reserve = reserve_of(account);
    return reserve ? reserve + lender_slab_bytes(&account->lender) : 0;
}

static struct lease *surplus_lease(const struct account *account)
{
    return holdings_surplus(&account->holdings, free_bytes_kept(account));
}

/* Only as many as will then be surplus, and only if the job has not just filled the gaps again. */
bool account_choose_sparse_slabs(struct account *account)
{
    struct holdings *holdings = &account->holdings;
    holdings_reopen(holdings);
    uint64_t slack = holdings->free_bytes - min_u64(holdings->free_bytes, free_bytes_kept(account));
    bool had_slack = account->had_slack;
    account->had_slack = slack > holdings->used_bytes / USED_PER_SLACK;
    return had_slack && account->had_slack &&
           holdings_empty_sparsest(holdings, slack / lender_slab_bytes(&account->lender)) > 0;
}

void account_prompt_keeper(struct account *account)
{
    if (!account_is_away(account) &&
        ((wants_more(account) && !account->is_full) || surplus_lease(account)))
        pthread_cond_signal(&account->keeper_wanted);
}

static void begin_call(struct account *account)
{
    account->asked_at = clock_now();
    pthread_mutex_unlock(&account->pool->lock);
}

/* Returns how long it took. */
static uint64_t end_call(struct account *account, int status, const struct error *error)
{
    pthread_mutex_lock(&account->pool->lock);
    uint64_t duration = clock_now() - account->asked_at;
    account->asked_at = 0;
    if (account->lender.link) {
        account->news = link_news(account->lender.link);
        if (status < 0 && status != -ENOSPC && !account->pool->closing)
            account_note_away(account, error);
    }
    pthread_cond_broadcast(&account->pool->answered);
    return duration;
}

static void borrow(struct account *account)
{
    struct error error = {"the pager is out of memory"};
    begin_call(account);
    struct lease *lease = calloc(1, sizeof *lease);
    int status = lease ? lender_borrow(&account->lender, &lease->loan, &error) : -ENOSPC;
    uint64_t duration = min_u64(end_call(account, status, &error), SECOND);

    account->is_full = status == -ENOSPC;
    if (status == 0) {
        holdings_add(&account->holdings, lease, lender_slab_bytes(&account->lender));
        account->usual_borrow_time = (7 * account->usual_borrow_time + duration) / 8;
    } else {
        account->why_full = error;
        account->refused_at = clock_now();
        holdings_reopen(&account->holdings);
        free(lease);
    }
}

static void give_back(struct account *account, struct lease *lease)
{
    struct error error;
    holdings_remove(&account->holdings, lease);
    begin_call(account);
    int status = lender_return(&account->lender, &lease->loan, &error);
    free(lease);
    end_call(account, status, &error);
    account->is_full = false;
}

static void exchange_news(struct account *account)
{
    struct error error;
    enum stance stance = account_stance(account, STANDING_DRAINING);
    begin_call(account);
    end_call(account, link_poll(account->lender.link, stance, &error), &error);
    account->polled_at = clock_now();
}

static void note_emptied(struct account *account)
{
    struct pool *pool = account->pool;
    pthread_mutex_lock(&pool->lock);
    if (account->holdings.used_bytes > 0)
        log_line(pool->shape.parity ? LOG_WARN : LOG_INFO,
                 "server %s has come back without this job's pages", lender_name(&account->lender));
    holdings_void(&account->holdings);
    account->relapses = 0;
    pool->changes++;
    pthread_mutex_unlock(&pool->lock);
}

/* While the server is away, no dock's thread touches its fresh channel. */
static int open_channels(struct account *account, struct error *error)
{
    struct dock *dock;
    LIST_FOREACH (dock, &account->docks, link) {
        if (dock->fresh)
            channel_close(dock->fresh);
        dock->fresh = NULL;
        int status =
            channel_open(account->lender.link, dock->arena, dock->depth, &dock->fresh, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static void note_back(struct account *account)
{
    struct pool *pool = account->pool;
    account->news = link_news(account->lender.link);
    account->is_full = false;
    account->back_since = clock_now();
    account->epoch++;
    if (pool->has_started) {
        log_line(LOG_INFO, "server %s is back", lender_name(&account->lender));
        pool->changes++;
    }
    pthread_cond_broadcast(&pool->answered);
}

static void note_refusal(struct account *account, bool refuses, const struct error *error)
{
    struct pool *pool = account->pool;
    if (!refuses) {
        account->refusing_since = 0;
        pool->dead &= ~bit(index_of(account));
    } else if (!account->refusing_since) {
        account->refusing_since = clock_now();
        account->why_away = *error;
    } else if (clock_now() - account->refusing_since >= pool->settings->connect_timeout) {
        pool->dead |= bit(index_of(account));
    }
}

static void pause_before_retry(struct account *account, const struct error *error)
{
    log_line(LOG_DEBUG, "cannot connect yet: %s", error->text);
    uint64_t pause = SHORTEST_RECONNECT_PAUSE + (clock_now() - account->away_since) / 8;
    if (!account->pool->closing)
        account_wait(account->pool, &account->keeper_wanted,
                     min_u64(pause, LONGEST_RECONNECT_PAUSE));
}

/* Two chunks of a stripe must never meet on one server under two names. */
static int compare_with_others(struct account *account, struct error *error)
{
    const struct pool *pool = account->pool;
    const struct link *link = account->lender.link;
    for (const struct account *other = pool->accounts; other < pool->accounts + pool->server_count;
         other++) {
        if (other->has_met && link_same_server(link, other->lender.link))
            return error_set(error, -EEXIST,
                             "servers %s and %s are one and the same; name it once in --servers",
                             link_name(other < account ? other->lender.link : link),
                             link_name(other < account ? link : other->lender.link));
        if (other->has_met && link_same_host(link, other->lender.link))
            account->host = other->host;
    }
    return 0;
}

/* The first time. If the job has started, it is then reconnected to, which opens its channels. */
static void meet(struct account *account)
{
    struct pool *pool = account->pool;
    struct error error;
    pthread_mutex_unlock(&pool->lock);
    int status = link_renew(account->lender.link, pool->settings->connect_timeout, &error);
    pthread_mutex_lock(&pool->lock);
    if (status == 0)
        status = compare_with_others(account, &error);
    if (status < 0 && !link_failure_may_pass(status) && status != account->meeting_failure &&
        pool->has_started && !pool->closing)
        log_line(LOG_WARN, "not using a server that has come up: %s", error.text);
    note_refusal(account, status == -ECONNREFUSED, &error);
    account->meeting_failure = status;
    account->has_met = status == 0;
    if (status == 0)
        account_describe_silence(account, &account->why_away);
    if (status < 0) {
        account->why_away = error;
        pthread_cond_broadcast(&pool->answered);
        pause_before_retry(account, &error);
    } else if (pool->has_started) {
        account->away_since = clock_now();
    } else {
        note_back(account);
    }
}

/* Leases are void before a new session's channels exist, so none is read from the wrong one. */
static void reconnect(struct account *account)
{
    struct pool *pool = account->pool;
    struct error error;
    pthread_mutex_unlock(&pool->lock);
    int status = link_resume(account->lender.link, RESUME_TIME, &error);
    bool refuses = status == -ECONNREFUSED;
    if (status == -ESTALE)
        note_emptied(account);
    pthread_mutex_lock(&account->docks_lock);
    if (status == -ESTALE)
        status = link_renew(account->lender.link, RENEW_TIME, &error);
    if (status == 0)
        status = open_channels(account, &error);
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&account->docks_lock);

    note_refusal(account, refuses, &error);
    if (status == 0)
        note_back(account);
    else
        pause_before_retry(account, &error);
}

void *account_keep(void *argument)
{
    struct account *account = argument;
    struct pool *pool = account->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        uint64_t now = clock_now();
        struct lease *surplus = surplus_lease(account);
        /* With its reserve at hand it is not asked again, and an old refusal means nothing. */
        if (account->is_full && !wants_more(account) && reserve_of(account) > 0)
            account->is_full = false;
        if (account->meeting_failure == -EEXIST)
            break;
        if (account->lender.link && !account->has_met)
            meet(account);
        else if (account_is_away(account) && account_is_unsteady(account) &&
                 !account_is_gone(account))
            account_wait(pool, &account->keeper_wanted, LONGEST_RECONNECT_PAUSE);
        else if (account_is_away(account))
            reconnect(account);
        else if (account->lender.link && now - account->polled_at >= POLL_INTERVAL)
            exchange_news(account);
        else if (surplus)
            give_back(account, surplus);
        else if (wants_more(account) &&
                 (!account->is_full || now - account->refused_at >= ASK_AGAIN_AFTER))
            borrow(account);
        else
            account_wait(pool, &account->keeper_wanted,
                         wants_more(account) ? ASK_AGAIN_AFTER : POLL_INTERVAL);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}
