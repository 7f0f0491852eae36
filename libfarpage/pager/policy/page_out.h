#pragma once

#include "contract/mailbox.h"
#include "pager/policy/page_set.h"

/* When pages leave, whose, and in which order: to the inactive list, and then to the store. */

enum {
    WRITEBACK_BATCH = 64 /* The pages that one process gives before another is chosen. */
};

/* Eviction starts when the room falls below the reserve, and stops one order above it. */
static inline bool page_out_eviction_is_due(int64_t room, uint64_t free_reserve, uint32_t order,
                                            bool under_way)
{
    return room < (int64_t)(free_reserve + (under_way ? order : 0));
}

/* Frames are kept free for one order. A job that is well over its budget keeps no inactive list. */
static inline bool page_out_writeback_is_due(int64_t room, int64_t free_frames, uint32_t order)
{
    return free_frames < order || room <= -(int64_t)ORDER_PAGES;
}

/* Zero-initialised, then shown each process, newest first. The pointers are owners' contexts. */
struct page_out_choice {
    void *to_evict;
    int64_t coldness;
    void *to_write_back;
    uint64_t inactive;
};

/* `is_urgent`: it goes before others however warm it is. */
void page_out_consider_eviction(struct page_out_choice *choice, struct page_set *set,
                                bool is_urgent);
void page_out_consider_writeback(struct page_out_choice *choice, struct page_set *set);

struct victim {
    uint64_t address;
    uint32_t mark; /* The one it had while it was in the process. */
    bool remapped;
};

/* Makes a page LEAVING. */
struct victim page_out_isolate(struct page_set *set, uint64_t address, struct page *page);

/* Isolates the coldest pages, and returns how many. */
uint32_t page_out_pick(struct page_set *set, struct victim *victims, uint32_t most);

/* Victims leave in order of address, so that neighbours go, and are stored, together. */
void page_out_sort(struct victim *victims, uint32_t count);

/* Puts back a victim that did not leave. */
void page_out_restore(struct page_set *set, struct victim victim, struct page *page);

struct evicted {
    struct page *page;
    uint64_t address;
    uint32_t frame;
};

/* Puts the victims that did leave on the inactive list, whose front is written back first. */
void page_out_deactivate(struct page_set *set, const struct evicted *evicted, uint32_t count);
