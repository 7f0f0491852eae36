#include "store/pool.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/units.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* What a job can still write over RDMA once a server's process has frozen is this, at least. */
#define RESERVE_BYTES (12 * MIB)
#define EMBEDDED_RESERVE_BYTES MIB
#define ASK_AGAIN_AFTER (PATIENCE_TICK_MS * MILLISECOND)
#define OVERDUE_AFTER (250 * MILLISECOND)

struct lease {
    struct loan loan;
    uint64_t free_chunks; /* One bit each. */
    TAILQ_ENTRY(lease) link;
};

TAILQ_HEAD(lease_list, lease);

/* All that is borrowed from one lender. */
struct account {
    struct pool *pool;
    struct lender lender;
    pthread_t keeper;
    bool has_keeper;
    /* Partly used leases come before empty ones, so that those stay empty and can be returned. */
    struct lease_list with_room;
    struct lease_list filled;
    uint64_t free_bytes;
    uint64_t asked_at; /* 0 unless a request is out. */
    int status;        /* Of the last request: 0, -ENOSPC, or a failure that is final. */
    struct error error;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t keepers_wanted;
    pthread_cond_t answered;
    bool closing;
    uint64_t timeout;
    uint32_t next_account;
    uint32_t account_count;
    struct account accounts[];
};

static void wait_briefly(struct pool *pool, pthread_cond_t *condition)
{
    uint64_t until = clock_now() + ASK_AGAIN_AFTER;
    struct timespec deadline = {(time_t)(until / SECOND), (long)(until % SECOND)};
    pthread_cond_clockwait(condition, &pool->lock, CLOCK_MONOTONIC, &deadline);
}

static uint64_t all_chunks(const struct account *account)
{
    return UINT64_MAX >> (64 - lender_slab_bytes(&account->lender) / CHUNK_BYTES);
}

static bool wants_more(const struct account *account)
{
    return account->free_bytes < (account->lender.link ? RESERVE_BYTES : EMBEDDED_RESERVE_BYTES);
}

static struct lease *surplus_lease(const struct account *account)
{
    uint64_t keep = account->lender.link ? RESERVE_BYTES : EMBEDDED_RESERVE_BYTES;
    struct lease *last = TAILQ_LAST(&account->with_room, lease_list);
    bool plenty = account->free_bytes >= keep + 2 * lender_slab_bytes(&account->lender);
    return plenty && last->free_chunks == all_chunks(account) ? last : NULL;
}

/* This and give_back() drop the pool's lock while they talk to the lender. */
static void borrow(struct account *account)
{
    struct error error = {"out of memory"};
    account->asked_at = clock_now();
    pthread_mutex_unlock(&account->pool->lock);
    struct lease *lease = calloc(1, sizeof *lease);
    int status = lease ? lender_borrow(&account->lender, &lease->loan, &error) : -ENOMEM;
    pthread_mutex_lock(&account->pool->lock);

    account->asked_at = 0;
    account->status = status;
    if (status == 0) {
        lease->free_chunks = all_chunks(account);
        TAILQ_INSERT_TAIL(&account->with_room, lease, link);
        account->free_bytes += lender_slab_bytes(&account->lender);
    } else {
        account->error = error;
        free(lease);
    }
    pthread_cond_broadcast(&account->pool->answered);
}

static void give_back(struct account *account, struct lease *lease)
{
    TAILQ_REMOVE(&account->with_room, lease, link);
    account->free_bytes -= lender_slab_bytes(&account->lender);

    struct error error;
    account->asked_at = clock_now();
    pthread_mutex_unlock(&account->pool->lock);
    int status = lender_return(&account->lender, &lease->loan, &error);
    free(lease);
    pthread_mutex_lock(&account->pool->lock);

    account->asked_at = 0;
    account->status = status;
    if (status < 0)
        account->error = error;
}

static void *keep_account(void *argument)
{
    struct account *account = argument;
    struct pool *pool = account->pool;

    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        bool has_failed = account->status != 0 && account->status != -ENOSPC;
        struct lease *surplus = surplus_lease(account);
        if (!has_failed && surplus) {
            give_back(account, surplus);
        } else if (!has_failed && wants_more(account)) {
            borrow(account);
            if (account->status == -ENOSPC)
                wait_briefly(pool, &pool->keepers_wanted);
        } else {
            pthread_cond_wait(&pool->keepers_wanted, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int pool_open(const struct settings *settings, uint64_t embedded_capacity, struct pool **opened,
              struct error *error)
{
    size_t count = max_u64(settings->servers.count, 1);
    struct pool *pool = calloc(1, sizeof *pool + count * sizeof pool->accounts[0]);
    if (!pool)
        return error_set(error, -ENOMEM, "out of memory");
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->keepers_wanted, NULL);
    pthread_cond_init(&pool->answered, NULL);
    pool->timeout = settings->server_timeout;

    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        struct account *account = &pool->accounts[pool->account_count++];
        account->pool = pool;
        account->lender.numa_node = settings->store_numa_node;
        account->lender.capacity = embedded_capacity;
        TAILQ_INIT(&account->with_room);
        TAILQ_INIT(&account->filled);
        if (settings->servers.count > 0)
            status = link_open(&settings->servers.items[i], settings->server_timeout,
                               &account->lender.link, error);
        if (status < 0)
            break;
        status = -pthread_create(&account->keeper, NULL, keep_account, account);
        account->has_keeper = status == 0;
        if (status < 0)
            error_set(error, status, "cannot start a thread: %s", strerror(-status));
    }
    if (status < 0)
        pool_close(pool);
    else
        *opened = pool;
    return status;
}

static void close_account(struct account *account)
{
    if (account->has_keeper) {
        /* Let it finish a request, so that the goodbye reaches a healthy server. */
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        if (pthread_timedjoin_np(account->keeper, NULL, &deadline) != 0) {
            if (account->lender.link)
                link_interrupt(account->lender.link);
            pthread_join(account->keeper, NULL);
        }
    }

    TAILQ_CONCAT(&account->with_room, &account->filled, link);
    for (struct lease *lease = TAILQ_FIRST(&account->with_room), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (!account->lender.link)
            lender_return(&account->lender, &lease->loan, &account->error);
        free(lease);
    }
    if (account->lender.link)
        link_close(account->lender.link);
}

void pool_close(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->keepers_wanted);
    pthread_mutex_unlock(&pool->lock);

    for (uint32_t i = 0; i < pool->account_count; i++)
        close_account(&pool->accounts[i]);
    free(pool);
}

uint32_t pool_lender_count(const struct pool *pool)
{
    return pool->account_count;
}

const struct lender *pool_lender(const struct pool *pool, uint32_t index)
{
    return &pool->accounts[index].lender;
}

const struct loan *place_loan(const struct place *place)
{
    return &place->lease->loan;
}

static struct place take_chunk(struct pool *pool, struct account *account)
{
    struct lease *lease = TAILQ_FIRST(&account->with_room);
    uint32_t chunk = (uint32_t)__builtin_ctzll(lease->free_chunks);
    lease->free_chunks &= lease->free_chunks - 1;
    if (lease->free_chunks == 0) {
        TAILQ_REMOVE(&account->with_room, lease, link);
        TAILQ_INSERT_TAIL(&account->filled, lease, link);
    }
    account->free_bytes -= CHUNK_BYTES;
    if (wants_more(account) && account->status == 0)
        pthread_cond_broadcast(&pool->keepers_wanted);
    return (struct place){lease, (uint32_t)(account - pool->accounts), chunk * CHUNK_BYTES};
}

static bool is_overdue(const struct account *account)
{
    return account->lender.link && account->asked_at &&
           clock_now() - account->asked_at > OVERDUE_AFTER;
}

bool pool_is_overdue(struct pool *pool)
{
    bool overdue = false;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < pool->account_count; i++)
        overdue |= is_overdue(&pool->accounts[i]);
    pthread_mutex_unlock(&pool->lock);
    return overdue;
}

/* -EAGAIN: `*awaited` may yet lend a slab. */
static int try_take(struct pool *pool, uint32_t spare, struct place *place,
                    const struct account **awaited, struct error *error)
{
    const struct account *refused = NULL;
    *awaited = NULL;
    for (uint32_t i = 0; i < pool->account_count; i++) {
        struct account *account = &pool->accounts[pool->next_account];
        pool->next_account = (pool->next_account + 1) % pool->account_count;
        if (account->free_bytes > (uint64_t)spare * CHUNK_BYTES) {
            *place = take_chunk(pool, account);
            return 0;
        }
        if (account->status == 0 && (!*awaited || is_overdue(*awaited)))
            *awaited = account;
        if (account->status != 0 && (!refused || refused->status == -ENOSPC))
            refused = account;
    }
    if (*awaited || !refused)
        return -EAGAIN;
    return error_set(error, refused->status, "%s%s", refused->error.text,
                     pool->account_count > 1 ? " (and no other server has room)" : "");
}

int pool_take(struct pool *pool, uint32_t spare, struct place *place, struct error *error)
{
    const struct account *awaited;
    int status;

    pthread_mutex_lock(&pool->lock);
    while ((status = try_take(pool, spare, place, &awaited, error)) == -EAGAIN && awaited &&
           !is_overdue(awaited))
        wait_briefly(pool, &pool->answered);
    pthread_mutex_unlock(&pool->lock);

    if (status != -EAGAIN || !awaited)
        return status;
    char waited[QUANTITY_TEXT_BYTES];
    return error_set(error, -EAGAIN,
                     "server %s has not answered for %s; check that farpage-memserver is running "
                     "there, or raise --server-timeout",
                     lender_name(&awaited->lender), duration_format(pool->timeout, waited));
}

void pool_give(struct pool *pool, const struct place *place)
{
    struct account *account = &pool->accounts[place->lender];
    struct lease *lease = place->lease;

    pthread_mutex_lock(&pool->lock);
    if (lease->free_chunks == 0) {
        TAILQ_REMOVE(&account->filled, lease, link);
        TAILQ_INSERT_HEAD(&account->with_room, lease, link);
    }
    lease->free_chunks |= UINT64_C(1) << (place->offset / CHUNK_BYTES);
    if (lease->free_chunks == all_chunks(account)) {
        TAILQ_REMOVE(&account->with_room, lease, link);
        TAILQ_INSERT_TAIL(&account->with_room, lease, link);
    }
    account->free_bytes += CHUNK_BYTES;
    if (surplus_lease(account))
        pthread_cond_broadcast(&pool->keepers_wanted);
    pthread_mutex_unlock(&pool->lock);
}
