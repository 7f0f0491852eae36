#include "pager/policy/page_queue.h"
#include "pattern.h"

#include <criterion/criterion.h>
#include <malloc.h>

enum {
    PLACES = 512,
    STEPS = 4000
};

/* Rising addresses in clusters that straddle the table's nodes, up to the highest page. */
static uint64_t address_of(size_t place)
{
    return ((place / 16 + 1) << 42) - (17 - place % 16) * PAGE_BYTES;
}

Test(page_table, lists_what_was_put_in_and_prunes_to_nothing)
{
    uint64_t random = 4;
    slot_id model[PLACES] = {0};
    struct page_table table = {0};
    for (uint32_t step = 1; step <= STEPS; step++) {
        size_t place = pattern_random(&random) % PLACES;
        model[place] = pattern_random(&random) % 2 ? step : NO_SLOT;
        *page_table_ensure(&table, address_of(place)) =
            (struct page){.slot = model[place], .state = model[place] ? PAGE_FAR : PAGE_UNTOUCHED};
        page_table_prune(&table, range_of_pages(address_of(place), 1));

        size_t first = pattern_random(&random) % PLACES;
        size_t last = min_u64(first + 40, PLACES - 1);
        struct range rest = {address_of(first), address_of(last)};
        uint64_t address;
        bool right = true;
        for (size_t i = first; i < last; i++) {
            const struct page *page = model[i] ? page_table_next(&table, &rest, &address) : NULL;
            right &= !model[i] || (page && page->slot == model[i] && address == address_of(i) &&
                                   page == page_table_find(&table, address));
        }
        cr_assert(right && !page_table_next(&table, &rest, &address), "at step %u", step);
    }

    for (size_t place = 0; place < PLACES; place++)
        *page_table_ensure(&table, address_of(place)) = (struct page){0};
    page_table_prune(&table, ALL_ADDRESSES);
    cr_assert_null(table.root);
}

Test(page_queue, gives_the_oldest_unchanged_page_and_stays_small)
{
    uint64_t random = 5;
    uint32_t queued_at[PLACES] = {0};
    struct page_table table = {0};
    struct page_queue queue = {.table = &table, .state = PAGE_RESIDENT};
    for (uint32_t step = 1; step <= 10 * STEPS; step++) {
        size_t place = pattern_random(&random) % PLACES;
        struct page *page = page_table_ensure(&table, address_of(place));
        queued_at[place] = pattern_random(&random) % 4 ? step : 0;
        *page = (struct page){.state = queued_at[place] ? PAGE_RESIDENT : PAGE_FAR, .mark = step};
        if (queued_at[place])
            page_queue_push(&queue, address_of(place), step);
        if (step % 1000 != 0)
            continue;

        size_t oldest = place;
        for (size_t i = 0; i < PLACES; i++)
            if (queued_at[i] && (!queued_at[oldest] || queued_at[i] < queued_at[oldest]))
                oldest = i;
        uint64_t address;
        cr_assert(page_queue_pop(&queue, &address) && address == address_of(oldest));
        queued_at[oldest] = 0;
        cr_assert_lt(queue.count, 3 * PLACES);
    }
    for (size_t place = 0; place < PLACES; place++)
        *page_table_ensure(&table, address_of(place)) = (struct page){0};
    page_table_prune(&table, ALL_ADDRESSES);
    page_queue_destroy(&queue);
}

Test(page_queue, keeps_its_order_at_both_ends_through_sweeps)
{
    uint64_t random = 8;
    struct page_table table = {0};
    struct page_queue queue = {.table = &table, .state = PAGE_RESIDENT};
    static uint32_t line[20 * STEPS]; /* Page numbers, which grow outwards from the middle. */
    size_t front = COUNT_OF(line) / 2;
    size_t back = front;
    for (uint32_t number = 1; number <= 10 * STEPS; number++) {
        page_table_ensure(&table, number * PAGE_BYTES)->state = PAGE_RESIDENT;
        bool to_front = pattern_random(&random) % 3 == 0;
        (to_front ? page_queue_push_front : page_queue_push)(&queue, number * PAGE_BYTES, 0);
        line[to_front ? --front : back++] = number;
        uint32_t changed = line[front + pattern_random(&random) % (back - front)];
        page_table_find(&table, changed * PAGE_BYTES)->state = PAGE_UNTOUCHED;
    }
    cr_assert_lt(queue.count, back - front, "nothing was swept");

    uint64_t address;
    for (; front < back; front++) {
        struct page *page = page_table_find(&table, line[front] * PAGE_BYTES);
        if (page->state == PAGE_RESIDENT && page_queue_pop(&queue, &address) != page)
            cr_assert_fail("page %u is out of turn", line[front]);
        page->state = PAGE_UNTOUCHED;
    }
    cr_assert(!page_queue_pop(&queue, &address) && queue.count == 0);
    page_table_prune(&table, ALL_ADDRESSES);
    page_queue_destroy(&queue);
}

Test(provision, covers_the_longest_run_across_every_boundary_of_the_table)
{
    struct page_table table = {0};
    struct page_queue queue = {.table = &table, .state = PAGE_RESIDENT};
    page_table_provision(&table);
    page_queue_provision(&queue);
    uint64_t first = (UINT64_C(1) << 46) - 3 * PAGE_BYTES;
    size_t allocated = mallinfo2().uordblks;
    for (uint64_t i = 0; i < TABLE_PROVISION; i++)
        page_table_ensure(&table, first + i * PAGE_BYTES);
    for (uint64_t i = 0; i < QUEUE_PROVISION; i++)
        (i == 0 ? page_queue_push : page_queue_push_front)(&queue, first, 0);
    cr_assert_eq(mallinfo2().uordblks, allocated);

    page_table_prune(&table, ALL_ADDRESSES);
    page_table_free_spares(&table);
    page_queue_destroy(&queue);
}

Test(page, never_comes_back_without_its_bytes)
{
    cr_assert_not(page_move_is_legal(PAGE_FAR, PAGE_RESIDENT));
    cr_assert_not(page_move_is_legal(PAGE_RESIDENT, PAGE_FAR));
    cr_assert_not(page_move_is_legal(PAGE_RESIDENT, PAGE_INACTIVE));
    cr_assert_not(page_move_is_legal(PAGE_LEAVING, PAGE_FAR));
    for (enum page_state state = 0; state < PAGE_STATES; state++)
        cr_assert(page_move_is_legal(state, PAGE_UNTOUCHED), "%s", page_state_name(state));
}
