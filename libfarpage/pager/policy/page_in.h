#pragma once

#include "pager/policy/page_set.h"

/* What a fault brings in: its own page, and those that its stream will want next. */

struct miss;

/* How pages come in. Whichever installs a page calls page_set_make_resident(). */
struct page_in_ops {
    bool (*is_mapped)(struct miss *miss, uint64_t address);
    /* Gives zeros for untouched pages. False if the run stopped short of the fault's own page. */
    bool (*fill)(struct miss *miss, struct range run);
    /* Installs an INACTIVE page. */
    void (*rescue)(struct miss *miss, uint64_t address, struct page *page);
    /* One request, for a window or for the fault's page alone. False if none can be spared. */
    bool (*begin_fetch)(struct miss *miss, bool window);
    void (*add_to_fetch)(struct miss *miss, uint64_t address, struct page *page);
    /* `prefetched` of its pages are not the fault's own. It may have none at all. */
    void (*launch_fetch)(struct miss *miss, uint32_t prefetched);
};

/* A fault on a page that is not in the process. Callers embed it first in a struct of theirs. */
struct miss {
    const struct page_in_ops *ops;
    struct page_set *set;
    uint64_t address;
    uint32_t window; /* 1: no prefetch. */
};

/* The fault's stream, or NULL. Adds to `*used` as prefetch_observe() does. */
static inline struct stream *page_in_find_stream(const struct miss *miss, uint64_t *used)
{
    return miss->window > 1
               ? prefetch_observe(&miss->set->prefetcher, (int64_t)(miss->address / PAGE_BYTES),
                                  miss->window, used)
               : NULL;
}

/* `page` is the table's entry, or NULL. True if a fetch has it, from now or from before. */
bool page_in(struct miss *miss, struct page *page, struct stream *stream);
