/* Opens and closes the pool. */

#include "store/tier/lender_state.h"

#include "base/clock.h"
#include "net/wire/pool_key.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Once enough servers have answered, the rest get this long, or longer on a slow network. */
#define STRAGGLERS_TIME (2 * SECOND)
#define MEMORY_SLAB_BYTES (2 * MIB)
/* Beside a disk, slabs of memory come out of the budget. */
#define SMALL_MEMORY_SLAB_BYTES (512 * KIB)
#define SMALL_BUDGET (256 * MIB)
enum {
    STRAGGLERS_SLOWNESS = 4
};

static void init_account(struct pool *pool, struct account *account)
{
    account->pool = pool;
    holdings_init(&account->holdings, pool->shape.chunk_bytes);
    pthread_cond_init(&account->keeper_wanted, NULL);
    pthread_mutex_init(&account->docks_lock, NULL);
}

static int add_servers(struct pool *pool, struct error *error)
{
    const struct settings *settings = pool->settings;
    struct pool_key key;
    bool has_key = settings->key_file[0] != '\0';
    int status = has_key ? pool_key_load(settings->key_file, &key, error) : 0;
    struct credentials credentials = {has_key ? &key : NULL, settings->job_name};
    for (uint32_t i = 0; i < pool->server_count && status == 0; i++) {
        struct account *account = &pool->accounts[i];
        account->host = i;
        account->epoch = 1;
        status = link_create_for_job(&settings->servers.items[i], &credentials, settings,
                                     &account->lender.link, error);
    }
    return status;
}

static int add_local_tier(struct pool *pool, uint64_t memory_capacity, struct error *error)
{
    const struct settings *settings = pool->settings;
    struct disk_file **disk = &pool_account(pool, LENDER_DISK)->lender.disk;
    int status = disk_file_open(settings, disk, error);
    if (status == -ENODEV && error->text[0] && pool->server_count == 0)
        log_line(LOG_WARN,
                 "far pages stay in this machine's memory, because %s; name a directory on a "
                 "local disk with --spill-dir",
                 error->text);
    else if (status == -ENODEV && error->text[0])
        log_line(LOG_INFO, "no disk stands in for the servers, because %s", error->text);

    struct lender *memory = &pool_account(pool, LENDER_MEMORY)->lender;
    bool is_small = *disk && settings->local_memory && settings->local_memory < SMALL_BUDGET;
    memory->numa_node = settings->store_numa_node;
    memory->slab_bytes = is_small ? SMALL_MEMORY_SLAB_BYTES : MEMORY_SLAB_BYTES;
    memory->capacity = pool->server_count == 0 ? memory_capacity : 0;
    return status == -ENODEV ? 0 : status;
}

static int start_keepers(struct pool *pool, struct error *error)
{
    for (struct account *account = pool->accounts; account < pool_accounts_end(pool); account++) {
        if (!account->lender.link && !account->lender.disk && account->lender.capacity == 0)
            continue;
        int status = pthread_create(&account->keeper, NULL, account_keep, account);
        if (status != 0)
            return error_set(error, -status, "cannot start a thread: %s", strerror(status));
        account->has_keeper = true;
    }
    return 0;
}

static int refuse_start(const struct pool *pool, const struct account *account, struct error *error)
{
    if (!pool->shape.parity || !link_failure_may_pass(account->meeting_failure))
        return error_set(error, account->meeting_failure, "%s", account->why_away.text);
    return error_set(error, account->meeting_failure, "%s (--redundancy needs %u servers)",
                     account->why_away.text, pool->shape.width);
}

/* A wrong key or the like is a mistake in the settings, whatever the other servers do. */
static int await_servers(struct pool *pool, struct error *error)
{
    uint64_t start = clock_now();
    for (uint64_t deadline = UINT64_MAX;; account_wait(pool, &pool->answered, 50 * MILLISECOND)) {
        uint32_t met = 0;
        uint32_t failed = 0;
        const struct account *first_failed = NULL;
        for (uint32_t i = 0; i < pool->server_count; i++) {
            const struct account *account = &pool->accounts[i];
            met += account->has_met;
            if (!account->meeting_failure)
                continue;
            if (!link_failure_may_pass(account->meeting_failure))
                return refuse_start(pool, account, error);
            first_failed = failed++ ? first_failed : account;
        }
        if (first_failed && pool->server_count - failed < pool->shape.width)
            return refuse_start(pool, first_failed, error);
        uint64_t now = clock_now();
        if (met >= pool->shape.width && deadline == UINT64_MAX)
            deadline = now + max_u64(STRAGGLERS_TIME, STRAGGLERS_SLOWNESS * (now - start));
        if (met + failed == pool->server_count || now >= deadline)
            return 0;
    }
}

static int meet_servers(struct pool *pool, struct error *error)
{
    pthread_mutex_lock(&pool->lock);
    int status = await_servers(pool, error);
    for (uint32_t i = 0; status == 0 && i < pool->server_count; i++) {
        const struct account *account = &pool->accounts[i];
        if (!account->has_met)
            log_line(LOG_WARN, "starting without server %s, until it is up: %s",
                     lender_name(&account->lender),
                     account->meeting_failure ? account->why_away.text : "it does not answer");
    }
    pool->has_started = status == 0;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

int pool_open(const struct settings *settings, uint64_t memory_capacity, struct pool **opened,
              struct error *error)
{
    size_t count = settings->servers.count;
    struct pool *pool =
        calloc(1, sizeof *pool + (count + LOCAL_LENDERS) * sizeof pool->accounts[0]);
    if (!pool)
        return out_of_memory(error);
    pool->settings = settings;
    pool->shape = shape_of(settings->redundancy);
    pool->server_count = (uint32_t)count;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->answered, NULL);
    for (struct account *account = pool->accounts; account < pool_accounts_end(pool); account++)
        init_account(pool, account);

    int status = add_servers(pool, error);
    if (status == 0)
        status = add_local_tier(pool, memory_capacity, error);
    if (status == 0)
        status = start_keepers(pool, error);
    if (status == 0)
        status = meet_servers(pool, error);
    if (status < 0)
        pool_close(pool);
    else
        *opened = pool;
    return status;
}

/* It may finish a call first, so that the goodbye reaches a healthy server. */
static void join_keeper(struct account *account, const struct timespec *deadline)
{
    if (!account->has_keeper || pthread_timedjoin_np(account->keeper, NULL, deadline) == 0)
        return;
    if (account->lender.link)
        link_interrupt(account->lender.link);
    pthread_join(account->keeper, NULL);
}

static void close_account(struct account *account)
{
    struct holdings *holdings = &account->holdings;
    holdings_reopen(holdings);
    TAILQ_CONCAT(&holdings->with_room, &holdings->filled, link);
    TAILQ_CONCAT(&holdings->with_room, &holdings->voided, link);
    for (struct lease *lease = TAILQ_FIRST(&holdings->with_room), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (lease->loan.memory)
            lender_return(&account->lender, &lease->loan, &account->why_full);
        free(lease);
    }
    if (account->lender.link)
        link_close(account->lender.link);
    if (account->lender.disk)
        disk_file_close(account->lender.disk);
}

void pool_close(struct pool *pool)
{
    struct account *end = pool_accounts_end(pool);
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    for (struct account *account = pool->accounts; account < end; account++) {
        pthread_cond_signal(&account->keeper_wanted);
        if (pool->has_started && account->lender.link && !account->has_met)
            link_interrupt(account->lender.link);
    }
    pthread_mutex_unlock(&pool->lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    for (struct account *account = pool->accounts; account < end; account++)
        join_keeper(account, &deadline);
    for (struct account *account = pool->accounts; account < end; account++)
        close_account(account);
    free(pool);
}
