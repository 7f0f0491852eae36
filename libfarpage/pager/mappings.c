#include "pager/mappings.h"

#include "contract/kernel_abi.h"
#include "pager/stop.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SCAN_REGIONS = 256
};

static void grow(struct range_set *set)
{
    set->capacity = 2 * set->capacity + 16;
    set->items = must_have(realloc(set->items, set->capacity * sizeof *set->items));
}

struct range_set range_set_on_heap(void)
{
    return (struct range_set){.grow = grow};
}

void range_set_free(struct range_set *set)
{
    free(set->items);
    *set = range_set_on_heap();
}

void range_set_add_all(struct range_set *set, const struct range_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        range_set_add(set, other->items[i]);
}

void range_set_remove_all(struct range_set *set, const struct range_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        range_set_remove(set, other->items[i]);
}

void range_set_intersect(struct range_set *set, const struct range_set *other)
{
    for (struct range rest = ALL_ADDRESSES, gap; range_set_next_gap(other, &rest, &gap);)
        range_set_remove(set, gap);
}

bool mappings_scan(int pagemap, struct range range, enum scan_kind kind, struct range_set *found)
{
    struct page_region regions[SCAN_REGIONS];
    struct pm_scan_arg scan = {
        .size = sizeof scan,
        .start = range.start,
        .end = range.end,
        .vec = (uint64_t)regions,
        .vec_len = SCAN_REGIONS,
        .category_inverted = kind == SCAN_FOREIGN ? PAGE_IS_WPALLOWED : 0,
        .category_mask = PAGE_IS_WPALLOWED,
        .category_anyof_mask = kind == SCAN_PRESENT ? PAGE_IS_PRESENT | PAGE_IS_SWAPPED : 0,
        .return_mask = kind == SCAN_PRESENT ? PAGE_IS_HUGE : PAGE_IS_WPALLOWED,
    };
    bool huge = false;
    for (; scan.start < range.end; scan.start = scan.walk_end) {
        int count = ioctl(pagemap, PAGEMAP_SCAN, &scan);
        if (count < 0 && errno != ESRCH)
            stop_job("cannot read a process's page map: %s", strerror(errno));
        if (count <= 0)
            break;
        for (int i = 0; i < count; i++) {
            range_set_add(found, (struct range){regions[i].start, regions[i].end});
            huge |= (regions[i].categories & PAGE_IS_HUGE) != 0;
        }
    }
    return huge;
}

static void sort_by_flags(struct mappings *mappings, struct range range, const char *flags)
{
    if (strstr(flags, " uw"))
        range_set_add(&mappings->registered, range);
    if (strstr(flags, " dc"))
        range_set_add(&mappings->dontfork, range);
    if (strstr(flags, " wf"))
        range_set_add(&mappings->wipeonfork, range);
    if (strstr(flags, " nh") || strstr(flags, " hg"))
        range_set_add(&mappings->advised, range);
}

/* Reads "START-END PERMISSIONS OFFSET DEVICE INODE". Any other mapping gives an empty range. */
static bool parse_heading(const char *line, struct range *range)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    uint64_t end = strtoull(rest + 1, &rest, 16);
    const char *device = strchr(rest, ':');
    bool anonymous = device && strncmp(device - 3, " 00:00 0 ", 9) == 0;
    *range = (struct range){start, anonymous ? end : start};
    return true;
}

int mappings_read(int smaps, struct mappings *mappings)
{
    struct range_set empty = range_set_on_heap();
    *mappings = (struct mappings){empty, empty, empty, empty};
    if (lseek(smaps, 0, SEEK_SET) < 0)
        return -errno;
    FILE *file = must_have(fdopen(dup(smaps), "r"));

    char *line = NULL;
    size_t capacity = 0;
    struct range range = {0};
    int status = -ESRCH;
    while (getline(&line, &capacity, file) > 0) {
        if (strncmp(line, "VmFlags:", 8) == 0)
            sort_by_flags(mappings, range, line);
        else if (parse_heading(line, &range))
            status = 0;
    }
    if (ferror(file))
        status = -errno;
    free(line);
    fclose(file);
    return status;
}

void mappings_destroy(struct mappings *mappings)
{
    range_set_free(&mappings->registered);
    range_set_free(&mappings->dontfork);
    range_set_free(&mappings->wipeonfork);
    range_set_free(&mappings->advised);
}
