#include "pager/policy/page_table.h"

#include "base/stop.h"

#include <stdlib.h>
#include <string.h>

/* Small leaves keep sparse heaps cheap. Five levels of nodes above them span 47 bits. */
enum {
    PAGE_SHIFT = 12,
    LEAF_BITS = 5,
    LEAF_PAGES = 1 << LEAF_BITS,
    NODE_BITS = 6,
    NODE_CHILDREN = 1 << NODE_BITS,
    LEAF_SHIFT = PAGE_SHIFT + LEAF_BITS,
    NODE_LEVELS = 5,
    ROOT_SHIFT = LEAF_SHIFT + NODE_LEVELS * NODE_BITS,
};

#define NODE_BYTES (NODE_CHILDREN * sizeof(void *))
#define LEAF_BYTES (LEAF_PAGES * sizeof(struct page))

static void add_spares(struct spare_parts *spares, uint32_t count, size_t bytes)
{
    for (; spares->count < count; spares->count++) {
        void **part = must_have(calloc(1, bytes));
        *part = spares->first;
        spares->first = part;
    }
}

static void *take_part(struct spare_parts *spares, size_t bytes)
{
    add_spares(spares, 1, bytes);
    void *part = spares->first;
    memcpy(&spares->first, part, sizeof spares->first);
    memset(part, 0, sizeof spares->first);
    spares->count--;
    return part;
}

/* A run can straddle a boundary at every level. */
void page_table_provision(struct page_table *table)
{
    add_spares(&table->spare_nodes, 2 * NODE_LEVELS, NODE_BYTES);
    add_spares(&table->spare_leaves, TABLE_PROVISION / LEAF_PAGES + 1, LEAF_BYTES);
}

void page_table_free_spares(struct page_table *table)
{
    while (table->spare_nodes.first)
        free(take_part(&table->spare_nodes, NODE_BYTES));
    while (table->spare_leaves.first)
        free(take_part(&table->spare_leaves, LEAF_BYTES));
}

static size_t child_index(uint64_t address, unsigned child_shift)
{
    return (address >> child_shift) % NODE_CHILDREN;
}

static size_t leaf_index(uint64_t address)
{
    return (address >> PAGE_SHIFT) % LEAF_PAGES;
}

static bool is_in_use(const struct page *page)
{
    return page->state != PAGE_UNTOUCHED || page->pinned;
}

/* The leaf, or NULL. `*shift` tells how large it, or the hole in its place, is. */
static struct page *descend(const struct page_table *table, uint64_t address, unsigned *shift)
{
    void *node = table->root;
    for (*shift = ROOT_SHIFT; node && *shift > LEAF_SHIFT;) {
        *shift -= NODE_BITS;
        node = ((void **)node)[child_index(address, *shift)];
    }
    return node;
}

struct page *page_table_find(const struct page_table *table, uint64_t address)
{
    unsigned shift;
    struct page *leaf = address < ADDRESS_LIMIT ? descend(table, address, &shift) : NULL;
    return leaf ? &leaf[leaf_index(address)] : NULL;
}

struct page *page_table_ensure(struct page_table *table, uint64_t address)
{
    if (address >= ADDRESS_LIMIT)
        stop_job("paged memory was moved above 128 TiB, where farpage cannot follow it");
    void **link = &table->root;
    for (unsigned shift = ROOT_SHIFT; shift > LEAF_SHIFT;) {
        if (!*link)
            *link = take_part(&table->spare_nodes, NODE_BYTES);
        shift -= NODE_BITS;
        link = &((void **)*link)[child_index(address, shift)];
    }
    if (!*link)
        *link = take_part(&table->spare_leaves, LEAF_BYTES);
    return &((struct page *)*link)[leaf_index(address)];
}

struct page *page_table_next(const struct page_table *table, struct range *rest, uint64_t *address)
{
    uint64_t end = min_u64(rest->end, ADDRESS_LIMIT);
    while (rest->start < end) {
        unsigned shift;
        struct page *leaf = descend(table, rest->start, &shift);
        uint64_t stop = min_u64(((rest->start >> shift) + 1) << shift, end);
        for (uint64_t at = rest->start; leaf && at < stop; at += PAGE_BYTES) {
            if (is_in_use(&leaf[leaf_index(at)])) {
                *address = at;
                rest->start = at + PAGE_BYTES;
                return &leaf[leaf_index(at)];
            }
        }
        rest->start = stop;
    }
    return NULL;
}

bool page_table_has_pages_away(const struct page_table *table, struct range range)
{
    PAGE_TABLE_FOREACH (at, table, range)
        if (page_state_is_away(at.page->state))
            return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the table's five levels. */
static void prune(void **link, uint64_t base, unsigned shift, struct range range)
{
    bool in_use = false;
    if (shift == LEAF_SHIFT) {
        for (size_t i = 0; i < LEAF_PAGES && !in_use; i++)
            in_use = is_in_use(&((struct page *)*link)[i]);
    } else {
        void **children = *link;
        uint64_t span = UINT64_C(1) << (shift - NODE_BITS);
        for (size_t i = 0; i < NODE_CHILDREN; i++, base += span) {
            if (children[i] && base < range.end && base + span > range.start)
                prune(&children[i], base, shift - NODE_BITS, range);
            in_use |= children[i] != NULL;
        }
    }
    if (!in_use) {
        free(*link);
        *link = NULL;
    }
}

void page_table_prune(struct page_table *table, struct range range)
{
    if (table->root)
        prune(&table->root, 0, ROOT_SHIFT, range);
}
