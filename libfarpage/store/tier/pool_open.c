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

static void init_lender_state(struct pool *pool, struct lender_state *state)
{
    state->pool = pool;
    slab_set_init(&state->slab_set, pool->shape.chunk_bytes);
    pthread_cond_init(&state->lender_thread_wanted, NULL);
    mutex_init(&state->server_channels_lock, RANK_SERVER_CHANNELS);
}

static int add_servers(struct pool *pool, struct error *error)
{
    const struct settings *settings = pool->settings;
    struct pool_key key;
    bool has_key = settings->key_file[0] != '\0';
    int status = has_key ? pool_key_load(settings->key_file, &key, error) : 0;
    struct credentials credentials = {has_key ? &key : NULL, settings->job_name};
    for (uint32_t i = 0; i < pool->server_count && status == 0; i++) {
        struct lender_state *state = &pool->lender_states[i];
        state->host = i;
        state->epoch = 1;
        status = link_create_for_job(&settings->servers.items[i], &credentials, settings,
                                     &state->lender.link, error);
    }
    return status;
}

static int add_local_tier(struct pool *pool, uint64_t memory_capacity, struct error *error)
{
    const struct settings *settings = pool->settings;
    struct disk_file **disk = &pool_lender_state(pool, LENDER_DISK)->lender.disk;
    int status = disk_file_open(settings, disk, error);
    if (status == -ENODEV && error->text[0] && pool->server_count == 0)
        log_line(LOG_WARN,
                 "far pages stay in this machine's memory, because %s; name a directory on a "
                 "local disk with --spill-dir",
                 error->text);
    else if (status == -ENODEV && error->text[0])
        log_line(LOG_INFO, "no disk stands in for the servers, because %s", error->text);

    struct lender *memory = &pool_lender_state(pool, LENDER_MEMORY)->lender;
    bool is_small = *disk && settings->local_memory && settings->local_memory < SMALL_BUDGET;
    memory->numa_node = settings->store_numa_node;
    memory->slab_bytes = is_small ? SMALL_MEMORY_SLAB_BYTES : MEMORY_SLAB_BYTES;
    memory->capacity = pool->server_count == 0 ? memory_capacity : 0;
    return status == -ENODEV ? 0 : status;
}

static int start_lender_threads(struct pool *pool, struct error *error)
{
    for (struct lender_state *state = pool->lender_states; state < pool_lender_states_end(pool);
         state++) {
        if (!state->lender.link && !state->lender.disk && state->lender.capacity == 0)
            continue;
        int status = pthread_create(&state->lender_thread, NULL, lender_thread_run, state);
        if (status != 0)
            return error_set(error, -status, "cannot start a thread: %s", strerror(status));
        state->has_lender_thread = true;
    }
    return 0;
}

static int refuse_start(const struct pool *pool, const struct lender_state *state,
                        struct error *error)
{
    if (!pool->shape.parity || !link_failure_may_pass(state->meeting_failure))
        return error_set(error, state->meeting_failure, "%s", state->why_away.text);
    return error_set(error, state->meeting_failure, "%s (--redundancy needs %u servers)",
                     state->why_away.text, pool->shape.width);
}

/* A wrong key or the like is a mistake in the settings, whatever the other servers do. */
static int await_servers(struct pool *pool, struct error *error)
{
    uint64_t start = clock_now();
    for (uint64_t deadline = UINT64_MAX;;
         lender_state_wait(pool, &pool->answered, 50 * MILLISECOND)) {
        uint32_t met = 0;
        uint32_t failed = 0;
        const struct lender_state *first_failed = NULL;
        for (uint32_t i = 0; i < pool->server_count; i++) {
            const struct lender_state *state = &pool->lender_states[i];
            met += state->has_met;
            if (!state->meeting_failure)
                continue;
            if (!link_failure_may_pass(state->meeting_failure))
                return refuse_start(pool, state, error);
            first_failed = failed++ ? first_failed : state;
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
    SCOPED_MUTEX(&pool->lock);
    int status = await_servers(pool, error);
    for (uint32_t i = 0; status == 0 && i < pool->server_count; i++) {
        const struct lender_state *state = &pool->lender_states[i];
        if (!state->has_met)
            log_line(LOG_WARN, "starting without server %s, until it is up: %s",
                     lender_name(&state->lender),
                     state->meeting_failure ? state->why_away.text : "it does not answer");
    }
    pool->has_started = status == 0;
    return status;
}

int pool_open(const struct settings *settings, uint64_t memory_capacity, struct pool **opened,
              struct error *error)
{
    size_t count = settings->servers.count;
    struct pool *pool =
        calloc(1, sizeof *pool + (count + LOCAL_LENDERS) * sizeof pool->lender_states[0]);
    if (!pool)
        return out_of_memory(error);
    pool->settings = settings;
    pool->shape = shape_of(settings->redundancy);
    pool->server_count = (uint32_t)count;
    mutex_init(&pool->lock, RANK_POOL);
    pthread_cond_init(&pool->answered, NULL);
    for (struct lender_state *state = pool->lender_states; state < pool_lender_states_end(pool);
         state++)
        init_lender_state(pool, state);

    int status = add_servers(pool, error);
    if (status == 0)
        status = add_local_tier(pool, memory_capacity, error);
    if (status == 0)
        status = start_lender_threads(pool, error);
    if (status == 0)
        status = meet_servers(pool, error);
    if (status < 0)
        pool_close(pool);
    else
        *opened = pool;
    return status;
}

/* It may finish a call first, so that the goodbye reaches a healthy server. */
static void join_lender_thread(struct lender_state *state, const struct timespec *deadline)
{
    if (!state->has_lender_thread ||
        pthread_timedjoin_np(state->lender_thread, NULL, deadline) == 0)
        return;
    if (state->lender.link)
        link_interrupt(state->lender.link);
    pthread_join(state->lender_thread, NULL);
}

static void close_lender_state(struct lender_state *state)
{
    struct slab_set *slabs = &state->slab_set;
    slab_set_reopen(slabs);
    TAILQ_CONCAT(&slabs->with_room, &slabs->filled, link);
    TAILQ_CONCAT(&slabs->with_room, &slabs->voided, link);
    for (struct borrowed_slab *borrowed = TAILQ_FIRST(&slabs->with_room), *next; borrowed;
         borrowed = next) {
        next = TAILQ_NEXT(borrowed, link);
        if (borrowed->loan.memory)
            lender_return(&state->lender, &borrowed->loan, &state->why_full);
        free(borrowed);
    }
    if (state->lender.link)
        link_close(state->lender.link);
    if (state->lender.disk)
        disk_file_close(state->lender.disk);
}

void pool_close(struct pool *pool)
{
    struct lender_state *end = pool_lender_states_end(pool);
    mutex_lock(&pool->lock);
    pool->closing = true;
    for (struct lender_state *state = pool->lender_states; state < end; state++) {
        pthread_cond_signal(&state->lender_thread_wanted);
        if (pool->has_started && state->lender.link && !state->has_met)
            link_interrupt(state->lender.link);
    }
    mutex_unlock(&pool->lock);

    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + SECOND);
    for (struct lender_state *state = pool->lender_states; state < end; state++)
        join_lender_thread(state, &deadline);
    for (struct lender_state *state = pool->lender_states; state < end; state++)
        close_lender_state(state);
    free(pool);
}
