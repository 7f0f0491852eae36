#include "objects/heap/heap_budget.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* In 64ths of the limit. */
enum {
    NEW_DATA_MARK = 62,
    HIGH_MARK = 60,
    LOW_MARK = 59,
};

static int64_t mark(const struct allowance *allowance, uint64_t share)
{
    return (int64_t)(allowance->limit / 64 * share);
}

static int64_t ceiling(const struct allowance *allowance, enum use use)
{
    return use == USE_COPY ? (int64_t)allowance->limit : mark(allowance, NEW_DATA_MARK);
}

int allowance_init(struct allowance *allowance, uint64_t limit)
{
    allowance->limit = limit;
    pthread_mutex_init(&allowance->lock, NULL);
    pthread_cond_init(&allowance->changed, NULL);
    allowance->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return allowance->bell < 0 ? -errno : 0;
}

void allowance_destroy(struct allowance *allowance)
{
    if (allowance->bell >= 0)
        close(allowance->bell);
}

static void ring(struct allowance *allowance)
{
    if (!allowance->has_rung && !atomic_exchange(&allowance->has_rung, true))
        eventfd_write(allowance->bell, 1);
}

void allowance_force(struct allowance *allowance, uint64_t bytes)
{
    allowance->used += (int64_t)bytes;
    if (allowance->used > mark(allowance, HIGH_MARK))
        ring(allowance);
}

void allowance_give(struct allowance *allowance, uint64_t bytes)
{
    allowance->used -= (int64_t)bytes;
}

bool allowance_try_take(struct allowance *allowance, uint64_t bytes, enum use use)
{
    int64_t used = allowance->used;
    bool fits;
    do
        fits = used + (int64_t)bytes <= ceiling(allowance, use);
    while (fits && !atomic_compare_exchange_weak(&allowance->used, &used, used + (int64_t)bytes));
    if (used + (int64_t)bytes > mark(allowance, HIGH_MARK))
        ring(allowance);
    return fits;
}

/* In this order, a reservation never looks settled. */
static bool try_reserve(struct allowance *allowance, uint64_t bytes, enum use use)
{
    allowance->arriving += (int64_t)bytes;
    bool fits = allowance_try_take(allowance, bytes, use);
    if (!fits)
        allowance_note_arrival(allowance, bytes);
    return fits;
}

void allowance_note_arrival(struct allowance *allowance, uint64_t bytes)
{
    allowance->arriving -= (int64_t)bytes;
}

int allowance_reserve(struct allowance *allowance, uint64_t bytes, enum use use,
                      struct error *error)
{
    if (try_reserve(allowance, bytes, use))
        return 0;
    int status = 0;
    pthread_mutex_lock(&allowance->lock);
    allowance->awaited_bytes += bytes + 1;
    /* The search behind the next refusal may have begun before room was made. */
    uint64_t last_chance = allowance->refusals + 2;
    while (status == 0 && !try_reserve(allowance, bytes, use)) {
        if (allowance->refusals >= last_chance &&
            allowance->immovable + (int64_t)bytes > ceiling(allowance, use))
            status = error_set(error, allowance->refusal, "%s", allowance->reason.text);
        else
            pthread_cond_wait(&allowance->changed, &allowance->lock);
    }
    allowance->awaited_bytes -= bytes + 1;
    pthread_mutex_unlock(&allowance->lock);
    return status;
}

int allowance_take(struct allowance *allowance, uint64_t bytes, enum use use, struct error *error)
{
    if (allowance_try_take(allowance, bytes, use))
        return 0;
    int status = allowance_reserve(allowance, bytes, use, error);
    if (status == 0)
        allowance_note_arrival(allowance, bytes);
    return status;
}

int64_t allowance_settled(const struct allowance *allowance)
{
    int64_t used = allowance->used;
    return used - allowance->arriving;
}

int64_t allowance_excess(const struct allowance *allowance)
{
    return allowance->used + (int64_t)allowance->awaited_bytes - mark(allowance, LOW_MARK);
}

void allowance_announce(struct allowance *allowance)
{
    if (allowance->awaited_bytes == 0)
        return;
    pthread_mutex_lock(&allowance->lock);
    pthread_cond_broadcast(&allowance->changed);
    pthread_mutex_unlock(&allowance->lock);
}

void allowance_refuse(struct allowance *allowance, int64_t immovable, int code,
                      const struct error *reason)
{
    pthread_mutex_lock(&allowance->lock);
    allowance->refusals++;
    allowance->immovable = immovable;
    allowance->refusal = code;
    allowance->reason = *reason;
    pthread_cond_broadcast(&allowance->changed);
    pthread_mutex_unlock(&allowance->lock);
}
