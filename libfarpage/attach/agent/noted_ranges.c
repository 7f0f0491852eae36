#include "attach/agent/noted_ranges.h"

#include "attach/join/lock.h"

enum {
    MOST_RANGES = 1 << 15
};

/* Static, since a new mapping could land in a hole that the program is about to map over. */
static struct range storage[3][MOST_RANGES];
static struct range_set noted = {.items = storage[0], .capacity = MOST_RANGES};
static struct range_set writable = {.items = storage[1], .capacity = MOST_RANGES};
static struct range_set pinned = {.items = storage[2], .capacity = MOST_RANGES};
static _Atomic uint32_t lock;
static bool handed_over;

/* True with the lock. */
static bool begin_change(void)
{
    lock_acquire(&lock);
    bool open = !handed_over;
    if (!open)
        lock_release(&lock);
    return open;
}

bool notes_add(struct range range, struct range now_writable)
{
    if (!begin_change())
        return false;
    range_set_add(&noted, range);
    for (struct range part; range_set_next(&noted, &now_writable, &part);)
        range_set_add(&writable, part);
    lock_release(&lock);
    return true;
}

bool notes_pin(struct range range)
{
    if (!begin_change())
        return false;
    range_set_add(&pinned, range);
    lock_release(&lock);
    return true;
}

bool notes_remove(struct range range, bool *had_start)
{
    if (!begin_change())
        return false;
    *had_start = range_set_overlaps(&noted, range_of_pages(range.start, 1));
    range_set_remove(&noted, range);
    range_set_remove(&writable, range);
    range_set_remove(&pinned, range);
    lock_release(&lock);
    return true;
}

struct notes_extent notes_extent(void)
{
    lock_acquire(&lock);
    struct notes_extent extent = {
        .writable_bytes = writable.bytes,
        .is_full = max_u64(max_u64(noted.count, writable.count), pinned.count) == MOST_RANGES,
        .handed_over = handed_over,
    };
    lock_release(&lock);
    return extent;
}

void notes_hand_over(struct order *order)
{
    lock_acquire(&lock);
    handed_over = true;
    order->are_pins = noted.count == 0;
    struct range_set *set = order->are_pins ? &pinned : &noted;
    for (order->range_count = 0; order->range_count < ORDER_PAGES && set->count > 0;) {
        struct range last = set->items[set->count - 1];
        order->ranges[order->range_count++] = last;
        range_set_remove(set, last);
    }
    lock_release(&lock);
}

void notes_clear(void)
{
    lock_reset(&lock);
    handed_over = false;
    range_set_clear(&noted);
    range_set_clear(&writable);
    range_set_clear(&pinned);
}
