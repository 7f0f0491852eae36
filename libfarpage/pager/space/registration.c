#include "pager/space/registration.h"

#define LOWEST_ADDRESS (64 * KIB) /* Some kernels refuse a range below vm.mmap_min_addr. */

/*
 * Hooks map without a reserve, which tells their mappings even after an inline mremap. Stacks
 * are advised against huge pages, and glibc may have put one where it had unmapped a heap.
 */
static struct range_set choose(const struct space *space, const struct mappings *mappings,
                               uint32_t forbidden)
{
    struct range_set chosen = range_set_on_heap();
    forbidden |= MAPPING_EXECUTABLE | MAPPING_SPECIAL;
    for (size_t i = 0; i < mappings->count; i++) {
        struct range rest = mappings->items[i].range;
        uint32_t traits = mappings->items[i].traits;
        bool is_stack_like = traits & (MAPPING_NOHUGEPAGE | MAPPING_GROWSDOWN);
        if (!(traits & MAPPING_ANONYMOUS) || (traits & forbidden))
            continue;
        if ((traits & MAPPING_NORESERVE) && !is_stack_like && !space->process.mailbox->unhooked)
            range_set_add(&chosen, rest);
        else if ((traits & (MAPPING_NORESERVE | MAPPING_BRK)) || !is_stack_like)
            range_set_add_within(&chosen, &space->listed, rest);
    }
    range_set_remove(&chosen, space_agent_area(space));
    return chosen;
}

/* Holes too: a range that ended inside a mapping which has just moved or grown would split it. */
static struct range_set register_widely(const struct space *space)
{
    SCOPED_MAPPINGS mappings;
    mappings_read(space->process.smaps, &mappings);
    SCOPED_RANGE_SET chosen = choose(space, &mappings, MAPPING_REGISTERED | MAPPING_FAULTS);
    SCOPED_RANGE_SET spans = range_set_on_heap();
    if (mappings.count > 0 && !space->process.mailbox->unhooked)
        range_set_add(&spans, (struct range){LOWEST_ADDRESS, ADDRESS_LIMIT});
    mappings_exclude(&mappings, 0, 0, &spans);
    range_set_add_all(&spans, &chosen);

    struct range_set registered = range_set_on_heap();
    for (size_t i = 0; i < spans.count; i++) {
        struct range rest = spans.items[i];
        if (range_set_overlaps(&chosen, rest) && uffd_register(space->process.uffd, rest, false))
            range_set_add(&registered, rest);
        else
            for (struct range part; range_set_next(&chosen, &rest, &part);)
                if (uffd_register(space->process.uffd, part, false))
                    range_set_add(&registered, part);
    }
    return registered;
}

void registration_make(struct space *space, struct mappings *mappings)
{
    mutex_assert_held(&space->lock);
    SCOPED_RANGE_SET registered = register_widely(space);

    /* Anything may have come into the holes meanwhile. From now on an event tells of it. */
    mappings_read(space->process.smaps, mappings);
    SCOPED_RANGE_SET unwanted = mappings_select(mappings, MAPPING_REGISTERED, 0);
    space->ranges = choose(space, mappings, 0);
    range_set_intersect(&space->ranges, &registered);
    range_set_intersect(&unwanted, &registered);
    range_set_remove_all(&unwanted, &space->ranges);
    for (size_t i = 0; i < unwanted.count; i++)
        uffd_unregister(space->process.uffd, unwanted.items[i]);
}
