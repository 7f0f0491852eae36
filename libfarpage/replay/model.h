#pragma once

#include "pager/policy/page_set.h"

/*
 * Stands in for the kernel and the store around the pager's policies, and is driven by touches.
 * Nothing takes time or fails. A page's `slot` is the caller's to use.
 */

/* In pages. */
struct model_shape {
    uint64_t budget;   /* What the policy judges by. */
    uint64_t resident; /* What the processes may have. */
    uint64_t frames;
    uint32_t order;
    uint32_t window; /* 1: no prefetch. */
    uint64_t free_reserve;
};

struct model_counts {
    uint64_t faults;
    uint64_t demand_fetches;
    uint64_t fetched;
    uint64_t rescued;
    uint64_t gone_far;
    uint64_t peak_pages; /* Local and far together. */
};

struct model_process {
    uint32_t id;
    struct page_set pages;
    struct model *model;
};

/* Zero-initialised, but for `shape` and what the caller wants of the next three. */
struct model {
    struct model_shape shape;
    _Atomic uint64_t installs;
    void (*on_eviction)(void *observer, uint32_t process, uint64_t number, const struct page *page);
    void *observer;

    struct model_counts counts;
    _Atomic int64_t capacity;         /* The budget, as page sets read it. */
    int64_t in_state[PAGE_STATES];    /* For UNTOUCHED, minus the sum of the others. */
    struct model_process **processes; /* In order of id. */
    size_t process_count;
};

void model_destroy(struct model *model);

/* NULL if there is none, unless it is to be made. */
struct model_process *model_find(struct model *model, uint32_t id, bool make);

/* `is_blank`: the page has nothing to be fetched, wherever it is. */
struct page *model_touch(struct model *model, struct model_process *process, uint64_t number,
                         bool is_blank);

/* An untouched page becomes RESIDENT or FAR with no fault. */
void model_place(struct model *model, struct model_process *process, uint64_t number,
                 enum page_state state);

/* The ranges are of addresses. */
void model_discard(struct model_process *process, struct range range);
void model_move(struct model_process *process, struct range from, uint64_t to);
void model_fork(struct model *model, struct model_process *parent, struct model_process *child);
void model_end(struct model *model, struct model_process *process);
