#pragma once

#include "pager/policy/prefetch.h"
#include "pager/policy/replacement.h"

/* The pager or the model, which has the pages' contents. */
struct page_owner {
    void *context;
    /* Called just before a page changes its state. */
    void (*on_move)(void *context, struct page *page, enum page_state to);
    /* The whole job's: how many pages have become resident, and its budget in pages. */
    _Atomic uint64_t *installs;
    const _Atomic int64_t *capacity;
};

/* One process's pages, and all that the policies know of them. */
struct page_set {
    struct page_owner owner;
    struct page_table table;
    uint64_t counts[PAGE_STATES];
    struct replacement resident;
    struct page_queue kept, inactive;
    struct prefetcher prefetcher;
};

void page_set_init(struct page_set *set, struct page_owner owner);
void page_set_destroy(struct page_set *set); /* Its table must be empty. */

/* Replaces the spare parts of its table and queues. */
void page_set_provision(struct page_set *set);

static inline struct policy_clock page_set_clock(const struct page_set *set)
{
    return (struct policy_clock){(*set->owner.installs / PAGES_PER_TICK) & MARK_MASK,
                                 (uint64_t)*set->owner.capacity};
}

static inline enum page_state page_set_state(const struct page_set *set, uint64_t address)
{
    const struct page *page = page_table_find(&set->table, address);
    return page ? page->state : PAGE_UNTOUCHED;
}

/* The only way in which a page changes its state. */
void page_set_move(struct page_set *set, struct page *page, enum page_state state);

/* The same for KEPT and FAR, with the time as the page's mark. */
void page_set_enter(struct page_set *set, uint64_t address, struct page *page,
                    enum page_state state);

/* The page is in the process now. */
void page_set_make_resident(struct page_set *set, uint64_t address, struct page *page);

/* Leaves the page untouched, with nothing but its pins. */
void page_set_forget(struct page_set *set, struct page *page);

/* Gives a forked child its copy of a page. */
void page_set_inherit(struct page_set *child, uint64_t address, const struct page *original);

/* Puts a page at `address` of `table`. It is queued only once that is the set's own table. */
void page_set_remap(struct page_set *set, struct page *page, struct page_table *table,
                    uint64_t address);
