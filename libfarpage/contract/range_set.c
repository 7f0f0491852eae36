#include "contract/range_set.h"

#include <string.h>

/* The index of the first item that ends above `address`. */
static size_t first_above(const struct range_set *set, uint64_t address)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Puts `count` ranges in the place of the items from `first` up to `last`. */
static void splice(struct range_set *set, size_t first, size_t last, const struct range *ranges,
                   size_t count)
{
    if (count > last - first && set->count == set->capacity) {
        if (set->grow)
            set->grow(set);
        else
            count--;
    }
    if (count == 0 && first == last)
        return;

    for (size_t i = first; i < last; i++)
        set->bytes -= range_bytes(set->items[i]);
    if (first + count != last)
        memmove(&set->items[first + count], &set->items[last],
                (set->count - last) * sizeof set->items[0]);
    for (size_t i = 0; i < count; i++) {
        set->items[first + i] = ranges[i];
        set->bytes += range_bytes(ranges[i]);
    }
    set->count = set->count - (last - first) + count;
}

void range_set_add(struct range_set *set, struct range range)
{
    if (range_is_empty(range))
        return;
    size_t first = range.start > 0 ? first_above(set, range.start - 1) : 0;
    size_t last = first;
    for (; last < set->count && set->items[last].start <= range.end; last++) {
        range.start = min_u64(range.start, set->items[last].start);
        range.end = max_u64(range.end, set->items[last].end);
    }
    splice(set, first, last, &range, 1);
}

void range_set_remove(struct range_set *set, struct range range)
{
    if (range_is_empty(range))
        return;
    size_t first = first_above(set, range.start);
    size_t last = first;
    while (last < set->count && set->items[last].start < range.end)
        last++;
    if (first == last)
        return;

    struct range remains[2];
    size_t count = 0;
    if (set->items[first].start < range.start)
        remains[count++] = (struct range){set->items[first].start, range.start};
    if (set->items[last - 1].end > range.end)
        remains[count++] = (struct range){range.end, set->items[last - 1].end};
    splice(set, first, last, remains, count);
}

void range_set_clear(struct range_set *set)
{
    set->count = 0;
    set->bytes = 0;
}

bool range_set_next(const struct range_set *set, struct range *rest, struct range *part)
{
    size_t index = first_above(set, rest->start);
    if (index == set->count)
        return false;
    *part = range_overlap(set->items[index], *rest);
    rest->start = part->end;
    return !range_is_empty(*part);
}

bool range_set_next_gap(const struct range_set *set, struct range *rest, struct range *gap)
{
    size_t index = first_above(set, rest->start);
    *gap = *rest;
    if (index < set->count && set->items[index].start <= gap->start)
        gap->start = set->items[index++].end;
    if (index < set->count)
        gap->end = min_u64(gap->end, set->items[index].start);
    rest->start = gap->end;
    return !range_is_empty(*gap);
}

bool range_set_overlaps(const struct range_set *set, struct range range)
{
    struct range part;
    return range_set_next(set, &range, &part);
}
