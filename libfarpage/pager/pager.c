#include "pager/pager.h"

#include "base/mutex.h"
#include "base/quantity.h"
#include "base/stop.h"
#include "base/text.h"
#include "contract/procfs.h"
#include "contract/rlimits.h"
#include "pager/evict/reclaimer.h"
#include "pager/fault/fetcher.h"
#include "pager/fault/handler.h"
#include "pager/policy/budget_split.h"
#include "pager/space/space.h"
#include "pager/space/trace.h"
#include "settings/default_budget.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static uint64_t mappable_bytes(void)
{
    return min_u64(limit_values(LIMIT_ADDRESSES).rlim_cur, limit_values(LIMIT_DATA).rlim_cur);
}

/* The smallest transparent huge page that this machine gives to anonymous memory. */
static uint32_t least_huge_bytes(void)
{
    uint32_t bytes = 4 * PAGE_BYTES;
    for (; bytes < HUGE_PAGE_BYTES; bytes *= 2) {
        char text[128];
        const char *path =
            SHORT_TEXT("/sys/kernel/mm/transparent_hugepage/hugepages-%ukB/enabled", bytes / 1024);
        if (procfs_read(AT_FDCWD, path, text, sizeof text) > 0 && !strstr(text, "[never]"))
            break;
    }
    return bytes;
}

static void size_up(struct pager *pager, uint64_t bytes)
{
    uint64_t pages = bytes / PAGE_BYTES;
    pager->budget.granted = (int64_t)pages;
    pager->budget.limit = (int64_t)pages;
    pager->order_pages = order_pages_for(pages);
    pager->window_pages =
        pager->settings->prefetch ? settings_prefetch_pages(pager->settings, pages) : 1;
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
        overhead +=
            reader_footprint(handler_fetcher(pager->handlers[pager->handler_count++])->reader);
    }

    pager->budget.overhead = (int64_t)(overhead / PAGE_BYTES);
    if (pager->budget.overhead <= pager->budget.granted / 2)
        return 0;
    return error_set(error, -EINVAL,
                     "the pager's buffers would take %s, over half of the budget: raise "
                     "--local-memory, or lower --fault-threads, --queue-depth or --prefetch-pages",
                     SIZE_TEXT(overhead));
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
    pager->least_huge_bytes = least_huge_bytes();
    pager->trace = settings->record[0] ? trace_create() : NULL;
    mutex_init(&pager->spaces_lock, RANK_SPACE_LIST);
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
    free(pager->trace);
    frames_destroy(&pager->frames);
    free(pager);
}

void pager_attach(struct pager *pager, struct space *space)
{
    space_lock(space);
    space_provision(space);
    space->life = SPACE_ATTACHED;
    space_unlock(space);
    pager->spaces_attached++;
    handler_watch(pager->handlers[space->id % pager->handler_count], space, false);
    reclaimer_watch(pager->reclaimer, space);
}

void pager_abandon(struct pager *pager, struct space *space)
{
    space_lock(space);
    space->life = SPACE_GONE;
    space_unlock(space);
    reclaimer_wake(pager->reclaimer);
}

void pager_leave_stop_message(struct pager *pager, const char *text, bool explained)
{
    /* The failing thread may hold any lock. Without this one the agents give a general message. */
    if (!mutex_lock_within(&pager->spaces_lock, SECOND))
        return;
    struct space *space;
    LIST_FOREACH (space, &pager->spaces, link) {
        if (space->life != SPACE_ATTACHED)
            continue;
        snprintf(space->process.mailbox->stop_message, STOP_MESSAGE_BYTES, "%s", text);
        space->process.mailbox->explained = explained;
        shutdown(space->process.socket, SHUT_WR);
    }
}

void pager_count(const struct pager *pager, struct counters *total)
{
    for (uint32_t i = 0; i < pager->handler_count; i++)
        counters_merge(total, handler_fetcher(pager->handlers[i])->counters);
}
