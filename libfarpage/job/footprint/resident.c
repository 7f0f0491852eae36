#include "job/footprint/resident.h"

#include "base/text.h"
#include "contract/mailbox.h"
#include "contract/maps_line.h"
#include "job/footprint/process_status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LARGEST_GUARD (64 * KIB)

struct area {
    struct maps_line line; /* Its name does not last. */
    bool is_named, is_main_stack, is_mailbox, is_shim;
    uint64_t proportional, proportional_dirty, anonymous;
    uint64_t private_hugetlb, shared_hugetlb;
};

struct parser {
    struct resident *resident;
    struct range agent_area;
    struct area area;
    struct area below;
    uint64_t program_inode; /* The lowest file with code. */
    uint64_t code_inode;    /* The latest. */
};

static bool parse_heading(const char *text, struct area *area)
{
    struct maps_line line;
    if (!maps_line_parse(text, &line))
        return false;
    *area = (struct area){
        .line = line,
        .is_named = *line.name != '\0',
        .is_main_stack = starts_with(line.name, "[stack]"),
        .is_mailbox = starts_with(line.name, "/memfd:farpage-mailbox"),
        .is_shim = strstr(line.name, "/libfarpage-preload.so") != NULL,
    };
    return true;
}

static uint64_t *place_of_anonymous(const struct parser *parser)
{
    const struct area *area = &parser->area;
    const struct area *below = &parser->below;
    struct resident *resident = parser->resident;
    if (area->is_main_stack)
        return &resident->kinds[UNPAGED_STACK];
    if (area->is_named || below->line.range.end != area->line.range.start)
        return &resident->heap;
    /* The loader puts what starts as zeros right above the rest of an object's data. */
    if (below->line.inode != 0 && below->line.inode == parser->code_inode &&
        (below->line.protection & PROT_WRITE))
        return below->line.inode == parser->program_inode ? &resident->kinds[UNPAGED_STATIC]
                                                          : &resident->above_library;
    bool is_guard = below->line.inode == 0 && below->line.protection == PROT_NONE &&
                    range_bytes(below->line.range) <= LARGEST_GUARD;
    return is_guard ? &resident->above_guard : &resident->heap;
}

static void add_area(struct parser *parser, const char *flags)
{
    const struct area *area = &parser->area;
    struct resident *resident = parser->resident;
    resident->has_shim |= area->is_shim;
    resident->has_mailbox |= area->is_mailbox;
    if ((area->line.protection & PROT_EXEC) && area->line.inode != 0) {
        parser->code_inode = area->line.inode;
        parser->program_inode = parser->program_inode ? parser->program_inode : area->line.inode;
    }
    if (area->is_mailbox || !range_is_empty(range_overlap(area->line.range, parser->agent_area)))
        return;

    resident->kinds[UNPAGED_HUGETLB] += area->private_hugetlb;
    resident->shared_hugetlb += area->shared_hugetlb;
    bool is_registered = area->line.inode == 0 && strstr(flags, " um");
    resident->registered_whole += is_registered ? area->anonymous : 0;
    if (area->line.is_shared)
        resident->kinds[UNPAGED_SHARED] += area->line.device_major == 0 ? area->proportional : 0;
    else if (area->line.inode != 0)
        resident->kinds[area->line.inode == parser->code_inode ? UNPAGED_STATIC : UNPAGED_FILE] +=
            min_u64(area->anonymous, area->proportional_dirty);
    else
        *(is_registered ? &resident->registered : place_of_anonymous(parser)) +=
            min_u64(area->anonymous, area->proportional);
}

static void take_line(struct parser *parser, const char *line)
{
    struct area *area = &parser->area;
    if (parse_heading(line, area))
        return;
    area->proportional += proc_row_bytes(line, "Pss:");
    area->proportional_dirty += proc_row_bytes(line, "Pss_Dirty:");
    area->anonymous += proc_row_bytes(line, "Anonymous:");
    area->private_hugetlb += proc_row_bytes(line, "Private_Hugetlb:");
    area->shared_hugetlb += proc_row_bytes(line, "Shared_Hugetlb:");
    if (proc_row(line, "VmFlags:")) {
        add_area(parser, line);
        parser->below = *area;
    }
}

int resident_read(pid_t thread, uint64_t agent_area, struct resident *resident)
{
    *resident = (struct resident){0};
    FILE *file = fopen(SHORT_TEXT("/proc/%d/smaps", thread), "re");
    if (!file)
        return -errno;
    struct parser parser = {
        resident,
        .agent_area = {agent_area, agent_area ? agent_area + sizeof(struct agent_area) : 0}};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        take_line(&parser, line);
    int status = ferror(file) || range_is_empty(parser.below.line.range) ? -ESRCH : 0;
    free(line);
    fclose(file);
    return status;
}
