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

static int64_t mark(const struct heap_budget *budget, uint64_t share)
{
    return (int64_t)(budget->limit / 64 * share);
}

static int64_t ceiling(const struct heap_budget *budget, enum use use)
{
    return use == USE_COPY ? (int64_t)budget->limit : mark(budget, NEW_DATA_MARK);
}

int heap_budget_init(struct heap_budget *budget, uint64_t limit)
{
    budget->limit = limit;
    pthread_cond_init(&budget->changed, NULL);
    budget->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return budget->wakeup < 0 ? -errno : 0;
}

void heap_budget_destroy(struct heap_budget *budget)
{
    if (budget->wakeup >= 0)
        close(budget->wakeup);
}

static void wake_evacuator(struct heap_budget *budget)
{
    if (!budget->was_woken && !atomic_exchange(&budget->was_woken, true))
        eventfd_write(budget->wakeup, 1);
}

void heap_budget_force(struct heap_budget *budget, uint64_t bytes)
{
    budget->used += (int64_t)bytes;
    if (budget->used > mark(budget, HIGH_MARK))
        wake_evacuator(budget);
}

void heap_budget_give(struct heap_budget *budget, uint64_t bytes)
{
    budget->used -= (int64_t)bytes;
}

bool heap_budget_try_take(struct heap_budget *budget, uint64_t bytes, enum use use)
{
    int64_t used = budget->used;
    bool fits;
    do
        fits = used + (int64_t)bytes <= ceiling(budget, use);
    while (fits && !atomic_compare_exchange_weak(&budget->used, &used, used + (int64_t)bytes));
    if (used + (int64_t)bytes > mark(budget, HIGH_MARK))
        wake_evacuator(budget);
    return fits;
}

/* In this order, a reservation never looks settled. */
static bool try_reserve(struct heap_budget *budget, uint64_t bytes, enum use use)
{
    budget->arriving += (int64_t)bytes;
    bool fits = heap_budget_try_take(budget, bytes, use);
    if (!fits)
        heap_budget_note_arrival(budget, bytes);
    return fits;
}

void heap_budget_note_arrival(struct heap_budget *budget, uint64_t bytes)
{
    budget->arriving -= (int64_t)bytes;
}

int heap_budget_reserve(struct heap_budget *budget, uint64_t bytes, enum use use,
                        struct error *error)
{
    if (try_reserve(budget, bytes, use))
        return 0;
    int status = 0;
    SCOPED_MUTEX(&budget->lock);
    budget->awaited_bytes += bytes + 1;
    /* The search behind the next refusal may have begun before room was made. */
    uint64_t last_chance = budget->refusals + 2;
    while (status == 0 && !try_reserve(budget, bytes, use)) {
        if (budget->refusals >= last_chance &&
            budget->immovable + (int64_t)bytes > ceiling(budget, use))
            status = error_set(error, budget->refusal, "%s", budget->reason.text);
        else
            mutex_wait(&budget->lock, &budget->changed);
    }
    budget->awaited_bytes -= bytes + 1;
    return status;
}

int heap_budget_take(struct heap_budget *budget, uint64_t bytes, enum use use, struct error *error)
{
    if (heap_budget_try_take(budget, bytes, use))
        return 0;
    int status = heap_budget_reserve(budget, bytes, use, error);
    if (status == 0)
        heap_budget_note_arrival(budget, bytes);
    return status;
}

int64_t heap_budget_settled(const struct heap_budget *budget)
{
    int64_t used = budget->used;
    return used - budget->arriving;
}

int64_t heap_budget_excess(const struct heap_budget *budget)
{
    return budget->used + (int64_t)budget->awaited_bytes - mark(budget, LOW_MARK);
}

void heap_budget_announce(struct heap_budget *budget)
{
    if (budget->awaited_bytes == 0)
        return;
    SCOPED_MUTEX(&budget->lock);
    pthread_cond_broadcast(&budget->changed);
}

void heap_budget_refuse(struct heap_budget *budget, int64_t immovable, int code,
                        const struct error *reason)
{
    SCOPED_MUTEX(&budget->lock);
    budget->refusals++;
    budget->immovable = immovable;
    budget->refusal = code;
    budget->reason = *reason;
    pthread_cond_broadcast(&budget->changed);
}
