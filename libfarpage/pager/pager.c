#include "pager/pager.h"

#include "base/quantity.h"
#include "base/stop.h"
#include "contract/rlimits.h"
#include "pager/evict/reclaimer.h"
#include "pager/fault/handler.h"
#include "pager/kernel/huge_pages.h"
#include "pager/policy/budget_split.h"
#include "pager/space/space.h"
#include "pager/space/trace.h"
#include "settings/default_budget.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* The slabs of a few batches, and what the pager needs beside them. */
#define STORE_MARGIN (6 * MIB)
#define FREE_BOOKKEEPING_BYTES (8 * MIB)
enum {
    BUDGET_PER_COMPRESSED = 4,
    BOOKKEEPING_BYTES_PER_PAGE = 64, /* The pager's tables and the kernel's. */
};

static uint64_t mappable_bytes(void)
{
    return min_u64(limit_values(LIMIT_ADDRESSES).rlim_cur, limit_values(LIMIT_DATA).rlim_cur);
}

static void size_up(struct pager *pager, uint64_t bytes)
{
    uint64_t pages = bytes / PAGE_BYTES;
    pager->budget.granted = (int64_t)pages;
    pager->budget.limit = (int64_t)pages;
    pager->order_pages = order_pages_for(pages);
    pager->window_pages = pager->settings->prefetch ? pager->settings->prefetch_pages : 1;
    frames_init(&pager->frames,
                replacement_inactive_pages(min_u64(pages, mappable_bytes() / PAGE_BYTES)));
}

static int open_workers(struct pager *pager, struct error *error)
{
    int status = reclaimer_open(pager, &pager->reclaimer, error);
    if (status < 0)
        return status;
    uint64_t overhead = reclaimer_footprint(pager->reclaimer) + pager->frames.capacity * PAGE_BYTES;
    while (pager->handler_count < pager->settings->fault_threads) {
        status = handler_open(pager, pager->handler_count, &pager->handlers[pager->handler_count],
                              error);
        if (status < 0)
            return status;
        overhead += handler_footprint(pager->handlers[pager->handler_count++]);
    }

    pager->budget.overhead = (int64_t)(overhead / PAGE_BYTES);
    if (pager->budget.overhead <= pager->budget.granted / 2)
        return 0;
    char size[QUANTITY_TEXT_BYTES];
    return error_set(error, -EINVAL,
                     "the pager's buffers would take %s, over half of the budget: raise "
                     "--local-memory, or lower --fault-threads, --queue-depth or --prefetch-pages",
                     size_format(overhead, size));
}

int pager_open(const struct settings *settings, struct pager **opened, struct error *error)
{
    struct headroom *headroom;
    int status = headroom_open("", &headroom);
    if (status < 0)
        return error_set(error, status, "cannot read /proc/meminfo: %s; mount /proc",
                         strerror(-status));
    struct headroom_sample sample = headroom_measure(headroom);

    struct pager *pager = must_have(calloc(1, sizeof *pager));
    pager->settings = settings;
    pager->least_huge_bytes = huge_pages_least_bytes();
    pager->trace = settings->record[0] ? trace_create() : NULL;
    pthread_mutex_init(&pager->spaces_lock, NULL);
    if (settings->local_memory)
        headroom_close(headroom);
    else
        pager->headroom = headroom;
    size_up(pager, settings->local_memory ? settings->local_memory : budget_default(sample));

    uint64_t mappable = mappable_bytes();
    pager->store_is_limited = mappable != RLIM_INFINITY;
    status = store_open(settings, min_u64(store_embedded_capacity(settings, sample), mappable),
                        &pager->store, error);
    if (status == 0)
        status = open_workers(pager, error);
    if (status < 0) {
        pager_close(pager);
        return status;
    }
    reclaimer_start(pager->reclaimer);
    for (uint32_t i = 0; i < pager->handler_count; i++)
        handler_start(pager->handlers[i]);
    *opened = pager;
    return 0;
}

void pager_close(struct pager *pager)
{
    pager->closing = true;
    for (uint32_t i = 0; i < pager->handler_count; i++)
        handler_join(pager->handlers[i]);
    if (pager->reclaimer)
        reclaimer_close(pager->reclaimer);
    for (uint32_t i = 0; i < pager->handler_count; i++)
        handler_close(pager->handlers[i]);
    if (pager->store) {
        uint64_t leaked = store_usage(pager->store).slots;
        if (leaked > 0 || pager->budget.charged != 0)
            log_line(LOG_ERROR, "internal error: %llu slots and %lld local pages were never freed",
                     (unsigned long long)leaked, (long long)pager->budget.charged);
        store_close(pager->store);
    }
    if (pager->headroom)
        headroom_close(pager->headroom);
    trace_destroy(pager->trace);
    frames_destroy(&pager->frames);
    free(pager);
}

struct space *pager_add_space(struct pager *pager)
{
    struct space *space = space_create(pager);
    space_retain(space);
    pthread_mutex_lock(&pager->spaces_lock);
    space->id = ++pager->last_space_id;
    LIST_INSERT_HEAD(&pager->spaces, space, link);
    pthread_mutex_unlock(&pager->spaces_lock);
    return space;
}

void pager_attach(struct pager *pager, struct space *space)
{
    space_lock(space);
    space_provision(space);
    space->life = SPACE_ATTACHED;
    space_unlock(space);
    pager->spaces_attached++;
    handler_watch(pager->handlers[space->id % pager->handler_count], space);
    reclaimer_watch(pager->reclaimer, space);
}

void pager_abandon(struct pager *pager, struct space *space)
{
    space_lock(space);
    space->life = SPACE_GONE;
    space_unlock(space);
    reclaimer_wake(pager->reclaimer);
}

struct space *pager_find_space(struct pager *pager, uint64_t id)
{
    struct space *space;
    pthread_mutex_lock(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link)
        if (space->id == id)
            break;
    if (space)
        space_retain(space);
    pthread_mutex_unlock(&pager->spaces_lock);
    return space;
}

struct space **pager_list_spaces(struct pager *pager, size_t *count)
{
    struct space *space;
    size_t most = 1;
    pthread_mutex_lock(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link)
        most++;
    struct space **spaces = must_have(calloc(most, sizeof(struct space *)));
    *count = 0;
    LIST_FOREACH (space, &pager->spaces, link) {
        if (space->life == SPACE_ATTACHED) {
            space_retain(space);
            spaces[(*count)++] = space;
        }
    }
    pthread_mutex_unlock(&pager->spaces_lock);
    return spaces;
}

bool pager_has_spaces(struct pager *pager)
{
    pthread_mutex_lock(&pager->spaces_lock);
    bool any = !LIST_EMPTY(&pager->spaces);
    pthread_mutex_unlock(&pager->spaces_lock);
    return any;
}

void pager_leave_last_words(struct pager *pager, const char *text, bool explained)
{
    /* The failing thread may hold any lock. Without this one the agents give a general message. */
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&pager->spaces_lock, &deadline) != 0)
        return;
    struct space *space;
    LIST_FOREACH (space, &pager->spaces, link) {
        if (space->life != SPACE_ATTACHED)
            continue;
        snprintf(space->process.mailbox->last_words, LAST_WORDS_BYTES, "%s", text);
        space->process.mailbox->explained = explained;
        shutdown(space->process.socket, SHUT_WR);
    }
}

void pager_share_budget(struct pager *pager)
{
    struct budget *budget = &pager->budget;
    uint64_t limit = min_u64((uint64_t)budget->limit, (uint64_t)budget->granted) * PAGE_BYTES;
    uint64_t usable = limit - min_u64(limit, (uint64_t)budget->overhead * PAGE_BYTES);
    store_set_memory_share(pager->store, usable / BUDGET_PER_COMPRESSED);

    /* With only a disk, the budget is all that the machine has, and tables grow with the job. */
    uint64_t tables = store_server_count(pager->store) == 0 && !store_is_embedded(pager->store)
                          ? store_usage(pager->store).peak_slots * BOOKKEEPING_BYTES_PER_PAGE
                          : 0;
    uint64_t bytes =
        store_budgeted_bytes(pager->store) + tables - min_u64(tables, FREE_BOOKKEEPING_BYTES);
    budget->store = (int64_t)(min_u64(bytes, usable / 2) / PAGE_BYTES);
}

void pager_follow_limits(struct pager *pager)
{
    enum limit limit =
        pager->store_is_limited && pager->budget.paging && store_is_embedded(pager->store)
            ? limit_against_mapping(STORE_MARGIN)
            : LIMIT_NONE;
    if (limit == LIMIT_NONE)
        return;
    pager->store_is_limited = false;
    if (pager->headroom)
        headroom_close(pager->headroom);
    pager->headroom = NULL;
    pager->budget.limit = (int64_t)(range_bytes(ALL_ADDRESSES) / PAGE_BYTES);
    log_line(LOG_WARN,
             "the job overdraws its budget, because the embedded store has reached the limit on "
             "%s (`ulimit %s`): raise it, or name a memory server with --servers",
             limit_facts[limit].name, limit_facts[limit].flag);
}

void pager_count(const struct pager *pager, struct counters *total)
{
    for (uint32_t i = 0; i < pager->handler_count; i++)
        counters_merge(total, handler_counters(pager->handlers[i]));
}
