/* The pool's account of how its servers fare, and the docks that depend on it. */

#include "store/tier/lender_state.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FIRST_WAIT_REPORT (10 * SECOND)
#define WAIT_REPORT_INTERVAL (60 * SECOND)
#define DISK_RETRY_INTERVAL SECOND

/* Over RDMA a frozen server still serves transfers, and could not be reconnected to. */
static bool leaves_keeper_waiting(const struct account *account, uint64_t now)
{
    return account_is_overdue(account) && link_transport(account->lender.link) == TRANSPORT_TCP &&
           now - account->asked_at > pool_longest_silence(account->pool);
}

uint64_t pool_longest_silence(const struct pool *pool)
{
    return (pool->shape.parity ? 1 : 5) * SECOND;
}

/* Servers that are only late are not worth a word, and repair speaks of those that it misses. */
static void warn_of_overflow(struct pool *pool, const struct account *account)
{
    const struct account *disk = pool_account(pool, LENDER_DISK);
    if (pool->has_warned_of_overflow || disk->holdings.used_bytes == 0)
        return;
    if (!account_is_away(account) && !account_can_give_room(account))
        log_line(LOG_WARN, "pages go to %s until servers have room: %s", lender_name(&disk->lender),
                 account->why_full.text);
    else if (!pool->shape.parity && account->has_met && account_is_gone(account))
        log_line(LOG_WARN, "pages go to %s until server %s is back", lender_name(&disk->lender),
                 lender_name(&account->lender));
    else
        return;
    pool->has_warned_of_overflow = true;
}

struct pool_view pool_look(struct pool *pool)
{
    struct pool_view view = {0};
    uint32_t lasting = 0;
    pthread_mutex_lock(&pool->lock);
    uint64_t now = clock_now();
    for (uint32_t i = 0; i < pool->server_count; i++) {
        struct account *account = &pool->accounts[i];
        if (leaves_keeper_waiting(account, now))
            account_note_away(account, NULL);
        view.away |= account_is_away(account) ? bit(i) : 0;
        view.gone |= account_is_gone(account) ? bit(i) : 0;
        view.holding |= account->holdings.used_bytes > 0 ? bit(i) : 0;
        view.leaving |= account_is_leaving(account) ? bit(i) : 0;
        bool is_eligible = account_is_eligible(account, COMPACTION_SPARE);
        view.width += view.width < pool->shape.width && is_eligible;
        view.roomy_width +=
            view.roomy_width < pool->shape.width && is_eligible && !account->is_full;
        warn_of_overflow(pool, account);
        lasting += !(view.gone & bit(i)) && account_can_give_room(account);
    }
    view.lacks_spare = lasting < pool->shape.width;
    view.changes = pool->changes;
    pthread_mutex_unlock(&pool->lock);
    return view;
}

bool pool_is_starving(struct pool *pool)
{
    uint32_t answering = 0;
    bool any_overdue = false;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < pool->server_count; i++) {
        answering += !account_is_away(&pool->accounts[i]);
        any_overdue |= account_is_overdue(&pool->accounts[i]);
    }
    bool is_starving = any_overdue || answering < accounts_least_width(pool);
    pthread_mutex_unlock(&pool->lock);
    return is_starving;
}

uint32_t pool_least_width(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    uint32_t width = accounts_least_width(pool);
    pthread_mutex_unlock(&pool->lock);
    return width;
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
    struct account *disk = pool_account(pool, LENDER_DISK);
    pthread_mutex_lock(&pool->lock);
    disk_file_explain(disk->lender.disk, code, &disk->why_full);
    if (disk->broken_until == 0)
        log_line(LOG_WARN, "%s", disk->why_full.text);
    disk->broken_until = clock_now() + DISK_RETRY_INTERVAL;
    pthread_mutex_unlock(&pool->lock);
}

static bool has_lost_chunks(const struct account *account)
{
    return !TAILQ_EMPTY(&account->holdings.voided);
}

/* Without parities nothing stands in for a server, so the job waits for it as long as it may. */
static enum server_health health_of(const struct pool *pool, const struct account *account)
{
    if (!account->has_met)
        return SERVER_AWAY;
    bool is_overlong = account_is_away(account) &&
                       ((pool->dead & bit((uint32_t)(account - pool->accounts))) ||
                        clock_now() - account->away_since > pool->settings->server_timeout);
    if (pool->shape.parity ? account_is_gone(account) : is_overlong || has_lost_chunks(account))
        return SERVER_LOST;
    if (account_is_away(account))
        return SERVER_AWAY;
    enum standing standing = account_as_candidate(account).standing;
    if (standing == STANDING_DRAINING)
        return SERVER_DRAINING;
    return standing == STANDING_GOOD ? SERVER_UP : SERVER_AVOIDED;
}

struct store_health pool_health(struct pool *pool, bool lacks_chunks)
{
    struct store_health health = {0};
    uint32_t within_reach = 0;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < pool->server_count; i++) {
        const struct account *account = &pool->accounts[i];
        health.servers[i] = health_of(pool, account);
        within_reach += !account_is_away(account);
        lacks_chunks |= has_lost_chunks(account) ||
                        (account_is_away(account) && account->holdings.used_bytes > 0);
    }
    pthread_mutex_unlock(&pool->lock);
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

int pool_explain(struct pool *pool, uint64_t lenders, int code, struct error *error)
{
    pthread_mutex_lock(&pool->lock);
    /* A stripe that was written while servers were down does not know which. */
    for (uint32_t i = 0; pool->shape.parity && i < pool->server_count; i++)
        lenders |= account_is_away(&pool->accounts[i]) ? bit(i) : 0;
    const struct account *first = &pool->accounts[lenders ? __builtin_ctzll(lenders) : 0];
    struct error cause = first->why_away;
    pthread_mutex_unlock(&pool->lock);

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

void pool_distrust(struct pool *pool, uint32_t lender)
{
    struct account *account = pool_account(pool, lender);
    pthread_mutex_lock(&pool->lock);
    if (!account->is_distrusted && lender == LENDER_DISK)
        log_line(LOG_WARN, "%s has returned corrupt pages; check that disk",
                 lender_name(&account->lender));
    else if (!account->is_distrusted)
        log_line(
            LOG_WARN,
            "server %s has returned corrupt pages: they are rebuilt from the other servers, and "
            "this one is avoided from now on; check its memory",
            lender_name(&account->lender));
    account->is_distrusted = true;
    pthread_mutex_unlock(&pool->lock);
}

uint32_t pool_changes(const struct pool *pool)
{
    return pool->changes;
}

uint64_t pool_outages(const struct pool *pool)
{
    return pool->outages;
}

int pool_dock(struct pool *pool, struct dock *dock, struct error *error)
{
    struct account *account = &pool->accounts[dock->lender];
    pthread_mutex_lock(&account->docks_lock);
    pthread_mutex_lock(&pool->lock);
    dock->epoch = account->epoch;
    bool away = account_is_away(account);
    pthread_mutex_unlock(&pool->lock);

    int status =
        away ? 0
             : channel_open(account->lender.link, dock->arena, dock->depth, &dock->channel, error);
    /* The other servers can stand in for one whose silence nobody has noticed yet. */
    if (status < 0 && status != -ENOMEM && status != -EMFILE && pool->shape.parity) {
        dock->channel = NULL;
        pool_report(pool, dock, error);
        status = 0;
    }
    if (status == 0)
        LIST_INSERT_HEAD(&account->docks, dock, link);
    pthread_mutex_unlock(&account->docks_lock);
    return status;
}

void pool_undock(struct pool *pool, struct dock *dock)
{
    struct account *account = &pool->accounts[dock->lender];
    pthread_mutex_lock(&account->docks_lock);
    LIST_REMOVE(dock, link);
    pthread_mutex_unlock(&account->docks_lock);
    if (dock->fresh)
        channel_close(dock->fresh);
    if (dock->channel)
        channel_close(dock->channel);
}

struct channel *pool_refresh(struct pool *pool, struct dock *dock)
{
    const struct account *account = &pool->accounts[dock->lender];
    struct channel *old = NULL;
    pthread_mutex_lock(&pool->lock);
    if (dock->epoch != account->epoch) {
        old = dock->channel;
        dock->channel = NULL;
        dock->epoch = account->epoch;
        if (!account_is_away(account)) {
            dock->channel = dock->fresh;
            dock->fresh = NULL;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return old;
}

void pool_report(struct pool *pool, const struct dock *dock, const struct error *cause)
{
    struct account *account = &pool->accounts[dock->lender];
    pthread_mutex_lock(&pool->lock);
    if (dock->epoch == account->epoch)
        account_note_away(account, cause);
    pthread_mutex_unlock(&pool->lock);
}
