#pragma once

#include "contract/range_set.h"
#include "pager/policy/page.h"

/* A sparse map from addresses to pages. Entries stay in place until they are pruned. */
struct page_table {
    void *root;
    struct spare_parts {
        void *first; /* Zeroed, but for a link in the first word. */
        uint32_t count;
    } spare_nodes, spare_leaves;
};

/* After this, ensuring a run of TABLE_PROVISION pages allocates nothing. */
enum {
    TABLE_PROVISION = 128
};
void page_table_provision(struct page_table *table);
void page_table_free_spares(struct page_table *table);

/* NULL stands for an untouched page. */
struct page *page_table_find(const struct page_table *table, uint64_t address);
struct page *page_table_ensure(struct page_table *table, uint64_t address);

/* The lowest page of `*rest` that is pinned or not untouched. Each call shortens `*rest`. */
struct page *page_table_next(const struct page_table *table, struct range *rest, uint64_t *address);

/* Visits those pages of `range`, as `at.page` and `at.address`. */
#define PAGE_TABLE_FOREACH(at, table, range)     \
    for (struct page_walk at = {range, 0, NULL}; \
         ((at).page = page_table_next(table, &(at).rest, &(at).address));)
struct page_walk {
    struct range rest;
    uint64_t address;
    struct page *page;
};

bool page_table_has_pages_away(const struct page_table *table, struct range range);

/* Frees the parts of the table that hold nothing any more. */
void page_table_prune(struct page_table *table, struct range range);
