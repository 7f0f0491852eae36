#include "pager/kernel/mappings.h"

#include "base/stop.h"
#include "base/text.h"
#include "contract/kernel_abi.h"
#include "contract/maps_line.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SCAN_REGIONS = 256
};

static void grow(struct range_set *set)
{
    set->items = must_have_room(set->items, sizeof *set->items, set->capacity, &set->capacity);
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

void range_set_add_within(struct range_set *set, const struct range_set *other, struct range range)
{
    for (struct range part; range_set_next(other, &range, &part);)
        range_set_add(set, part);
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

int mappings_open(pid_t process, const char *name)
{
    return open(SHORT_TEXT("/proc/%d/%s", process, name), O_RDONLY | O_CLOEXEC);
}

bool mappings_scan(int pagemap, struct range range, enum scan_kind kind, struct range_set *found)
{
    struct page_region regions[SCAN_REGIONS];
    static const struct {
        uint64_t all, none, any;
    } categories[] = {
        [SCAN_REGISTERED] = {.all = PAGE_IS_WPALLOWED},
        [SCAN_FOREIGN] = {.none = PAGE_IS_WPALLOWED},
        [SCAN_PRESENT] = {.all = PAGE_IS_WPALLOWED, .any = PAGE_IS_PRESENT | PAGE_IS_SWAPPED},
        [SCAN_MARKED] = {.all = PAGE_IS_WPALLOWED | PAGE_IS_SWAPPED, .none = PAGE_IS_WRITTEN},
        [SCAN_SWAPPED] = {.all = PAGE_IS_WPALLOWED | PAGE_IS_SWAPPED},
        [SCAN_EMPTY] = {.all = PAGE_IS_WPALLOWED, .none = PAGE_IS_PRESENT | PAGE_IS_SWAPPED},
    };
    struct pm_scan_arg scan = {
        .size = sizeof scan,
        .start = range.start,
        .end = range.end,
        .vec = (uint64_t)regions,
        .vec_len = SCAN_REGIONS,
        .category_inverted = categories[kind].none,
        .category_mask = categories[kind].all | categories[kind].none,
        .category_anyof_mask = categories[kind].any,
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

static uint32_t traits_in(const char *flags)
{
    static const struct {
        const char *flag;
        enum mapping_trait trait;
    } meanings[] = {
        {" io", MAPPING_SPECIAL},    {" pf", MAPPING_SPECIAL},    {" mm", MAPPING_SPECIAL},
        {" de", MAPPING_SPECIAL},    {" sl", MAPPING_SPECIAL},    {" uw", MAPPING_REGISTERED},
        {" dc", MAPPING_DONTFORK},   {" wf", MAPPING_WIPEONFORK}, {" nh", MAPPING_ADVISED},
        {" hg", MAPPING_ADVISED},    {" nh", MAPPING_NOHUGEPAGE}, {" nr", MAPPING_NORESERVE},
        {" ex", MAPPING_EXECUTABLE}, {" gd", MAPPING_GROWSDOWN},  {" um", MAPPING_FAULTS},
    };
    uint32_t traits = 0;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strstr(flags, meanings[i].flag))
            traits |= meanings[i].trait;
    return traits;
}

static bool parse_heading(const char *text, struct mapping *mapping)
{
    struct maps_line line;
    if (!maps_line_parse(text, &line))
        return false;
    uint32_t anonymous = MAPPING_ANONYMOUS | (starts_with(line.name, "[heap]") ? MAPPING_BRK : 0);
    *mapping = (struct mapping){line.range, line.is_anonymous ? anonymous : 0};
    return true;
}

/* For a stream that takes no descriptor of its own, since there may be none to spare. */
static ssize_t read_from(void *descriptor, char *buffer, size_t size)
{
    return read(*(int *)descriptor, buffer, size);
}

int mappings_read(int smaps, struct mappings *mappings)
{
    *mappings = (struct mappings){0};
    if (lseek(smaps, 0, SEEK_SET) < 0)
        return -errno;
    FILE *file = must_have(fopencookie(&smaps, "r", (cookie_io_functions_t){.read = read_from}));

    char *line = NULL;
    size_t line_capacity = 0;
    size_t capacity = 0;
    struct mapping mapping = {0};
    while (getline(&line, &line_capacity, file) > 0) {
        if (parse_heading(line, &mapping) || !starts_with(line, "VmFlags:"))
            continue;
        mappings->items =
            must_have_room(mappings->items, sizeof mapping, mappings->count, &capacity);
        mapping.traits |= traits_in(line);
        mappings->items[mappings->count++] = mapping;
    }
    int status = ferror(file) || mappings->count == 0 ? -ESRCH : 0;
    free(line);
    fclose(file);
    return status;
}

void mappings_free(struct mappings *mappings)
{
    free(mappings->items);
}

struct mapping mappings_find(const struct mappings *mappings, uint64_t address)
{
    /* From the end: one that changed while smaps was read can be listed twice. */
    for (size_t i = mappings->count; i-- > 0;)
        if (mappings->items[i].range.start <= address && address < mappings->items[i].range.end)
            return mappings->items[i];
    return (struct mapping){0};
}

struct range_set mappings_select(const struct mappings *mappings, uint32_t required,
                                 uint32_t forbidden)
{
    struct range_set chosen = range_set_on_heap();
    for (size_t i = 0; i < mappings->count; i++)
        if ((mappings->items[i].traits & (required | forbidden)) == required)
            range_set_add(&chosen, mappings->items[i].range);
    return chosen;
}

void mappings_exclude(const struct mappings *mappings, uint32_t required, uint32_t forbidden,
                      struct range_set *set)
{
    SCOPED_RANGE_SET chosen = mappings_select(mappings, required, forbidden);
    range_set_remove_all(set, &chosen);
}
