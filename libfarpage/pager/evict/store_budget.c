#include "pager/evict/store_budget.h"

#include "contract/range_set.h"
#include "contract/rlimits.h"

/* The slabs of a few batches, and what the pager needs beside them. */
#define STORE_MARGIN (6 * MIB)
#define FREE_BOOKKEEPING_BYTES (8 * MIB)
enum {
    BUDGET_PER_COMPRESSED = 4,
    BOOKKEEPING_BYTES_PER_PAGE = 64, /* The pager's tables and the kernel's. */
};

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
