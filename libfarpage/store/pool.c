/* Opens and closes the pool, and places stripes in it. */

#include "store/account.h"

#include "net/pool_key.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_AGAIN_AFTER (10 * MILLISECOND)

static int connect_account(struct account *account, const struct address *address,
                           const struct pool_key *key, struct error *error)
{
    struct pool *pool = account->pool;
    struct credentials credentials = {key, pool->settings->job_name};
    int status =
        link_open_for_job(address, &credentials, pool->settings, &account->lender.link, error);
    if (status < 0)
        return status;
    const struct link *link = account->lender.link;
    account->news = link_news(link);
    account_describe_silence(account, &account->why_away);
    for (const struct account *other = pool->accounts; other < account; other++) {
        if (link_same_server(link, other->lender.link))
            return error_set(error, -EINVAL,
                             "servers %s and %s are one and the same; name it once in --servers",
                             link_name(other->lender.link), link_name(link));
        if (link_same_host(link, other->lender.link))
            account->host = other->host;
    }
    return 0;
}

static int add_account(struct pool *pool, const struct pool_key *key, uint64_t embedded_capacity,
                       struct error *error)
{
    const struct settings *settings = pool->settings;
    uint32_t index = pool->account_count++;
    struct account *account = &pool->accounts[index];
    account->pool = pool;
    account->host = index;
    account->lender.numa_node = settings->store_numa_node;
    account->lender.capacity = embedded_capacity;
    holdings_init(&account->holdings, pool->shape.chunk_bytes);
    pthread_cond_init(&account->keeper_wanted, NULL);
    pthread_mutex_init(&account->docks_lock, NULL);
    return settings->servers.count > 0
               ? connect_account(account, &settings->servers.items[index], key, error)
               : 0;
}

static int start_keeper(struct account *account, struct error *error)
{
    int status = -pthread_create(&account->keeper, NULL, account_keep, account);
    account->has_keeper = status == 0;
    return status < 0 ? error_set(error, status, "cannot start a thread: %s", strerror(-status))
                      : 0;
}

int pool_open(const struct settings *settings, uint64_t embedded_capacity, struct pool **opened,
              struct error *error)
{
    size_t count = max_u64(settings->servers.count, 1);
    struct pool *pool = calloc(1, sizeof *pool + count * sizeof pool->accounts[0]);
    if (!pool)
        return out_of_memory(error);
    pool->settings = settings;
    pool->shape = shape_of(settings->redundancy);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->answered, NULL);

    struct pool_key key;
    bool has_key = settings->key_file[0] != '\0';
    int status = has_key ? pool_key_load(settings->key_file, &key, error) : 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = add_account(pool, has_key ? &key : NULL, embedded_capacity, error);
    for (size_t i = 0; i < count && status == 0; i++)
        status = start_keeper(&pool->accounts[i], error);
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
    TAILQ_CONCAT(&holdings->with_room, &holdings->filled, link);
    TAILQ_CONCAT(&holdings->with_room, &holdings->voided, link);
    for (struct lease *lease = TAILQ_FIRST(&holdings->with_room), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (!account->lender.link)
            lender_return(&account->lender, &lease->loan, &account->why_full);
        free(lease);
    }
    if (account->lender.link)
        link_close(account->lender.link);
}

void pool_close(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    for (uint32_t i = 0; i < pool->account_count; i++)
        pthread_cond_signal(&pool->accounts[i].keeper_wanted);
    pthread_mutex_unlock(&pool->lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    for (uint32_t i = 0; i < pool->account_count; i++)
        join_keeper(&pool->accounts[i], &deadline);
    for (uint32_t i = 0; i < pool->account_count; i++)
        close_account(&pool->accounts[i]);
    free(pool);
}

const struct lender *pool_lender(const struct pool *pool, uint32_t index)
{
    return &pool->accounts[index].lender;
}

/* Servers, as masks. Those that are neither eligible nor down are full. */
struct field {
    uint64_t eligible;
    uint64_t ready; /* Eligible, with room at hand. */
    uint64_t down;
    struct candidate candidates[MAX_SERVERS];
};

static void survey(const struct pool *pool, uint32_t spare, struct field *field)
{
    field->eligible = field->ready = field->down = 0;
    for (uint32_t i = 0; i < pool->account_count; i++) {
        const struct account *account = &pool->accounts[i];
        field->candidates[i] = account_as_candidate(account);
        if (account_is_eligible(account, spare)) {
            field->eligible |= bit(i);
            field->ready |= account_has_room(account, spare) ? bit(i) : 0;
        } else if (account_is_away(account) || !account->is_full) {
            field->down |= bit(i);
        }
    }
}

static struct place take_chunk(struct pool *pool, uint32_t lender)
{
    struct place place = {.lender = lender};
    place.lease = holdings_take(&pool->accounts[lender].holdings, &place.offset);
    account_prompt_keeper(&pool->accounts[lender]);
    return place;
}

static void give_chunk(struct pool *pool, struct place *place)
{
    if (!place->lease)
        return;
    holdings_give(&pool->accounts[place->lender].holdings, place->lease, place->offset);
    account_prompt_keeper(&pool->accounts[place->lender]);
    *place = (struct place){0};
}

/* Only servers that are down excuse a stripe from having all its parities. */
static bool is_wide_enough(const struct pool *pool, const struct field *field)
{
    uint32_t eligible = bit_count(field->eligible);
    return eligible >= pool->shape.data && eligible + bit_count(field->down) >= pool->shape.width;
}

static int explain_fullness(const struct pool *pool, const struct field *field, struct error *error)
{
    const struct account *full = &pool->accounts[__builtin_ctzll(~(field->eligible | field->down))];
    if (pool->shape.parity)
        return error_set(error, -ENOSPC, "%s (--redundancy needs room on %u servers)",
                         full->why_full.text, pool->shape.width);
    return error_set(error, -ENOSPC, "%s%s", full->why_full.text,
                     pool->account_count > 1 ? " (and no other server has room)" : "");
}

/* False while one of the best lenders has yet to lend. */
static bool try_take(struct pool *pool, const struct field *field, struct place *places)
{
    uint32_t chosen[MAX_WIDTH];
    uint32_t count = 0;
    uint64_t taken = 0;
    for (int next; count < pool->shape.width &&
                   (next = placement_choose(field->candidates, field->eligible, taken)) >= 0;) {
        chosen[count++] = (uint32_t)next;
        taken |= bit((uint32_t)next);
    }
    pool->awaited = taken & ~field->ready;
    for (uint64_t rest = pool->awaited; rest; rest &= rest - 1)
        account_prompt_keeper(&pool->accounts[__builtin_ctzll(rest)]);
    if (pool->awaited)
        return false;

    /* Parities are never read, so the servers take turns at them. */
    uint32_t turn = pool->stripes_placed++;
    for (uint32_t i = 0; i < pool->shape.width; i++)
        places[i] = i < count ? take_chunk(pool, chosen[(i + turn) % count]) : (struct place){0};
    return true;
}

int pool_take(struct pool *pool, uint32_t spare, struct place *places, struct error *error)
{
    struct field field;
    int status = 0;
    pthread_mutex_lock(&pool->lock);
    for (;; account_wait(pool, &pool->answered, LOOK_AGAIN_AFTER)) {
        survey(pool, spare, &field);
        if (!is_wide_enough(pool, &field)) {
            bool may_pass = bit_count(field.eligible | field.down) >= pool->shape.width;
            status = may_pass ? -EAGAIN : explain_fullness(pool, &field, error);
        }
        if (status < 0 || try_take(pool, &field, places))
            break;
    }
    pool->awaited = 0;
    pthread_mutex_unlock(&pool->lock);
    return status == -EAGAIN ? pool_explain(pool, field.down, false, status, error) : status;
}

void pool_replace(struct pool *pool, struct place *places, uint32_t chunk)
{
    uint64_t taken = 0;
    struct field field;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < pool->shape.width; i++)
        if (i != chunk && !place_is_lost(&places[i]))
            taken |= bit(places[i].lender);
    survey(pool, COMPACTION_SPARE, &field);
    int lender = placement_choose(field.candidates, field.ready, taken);
    if (lender >= 0) {
        give_chunk(pool, &places[chunk]);
        places[chunk] = take_chunk(pool, (uint32_t)lender);
    }
    pthread_mutex_unlock(&pool->lock);
}

void pool_give(struct pool *pool, struct place *place)
{
    pthread_mutex_lock(&pool->lock);
    give_chunk(pool, place);
    pthread_mutex_unlock(&pool->lock);
}
