#include "job/footprint/resident.h"

#include "contract/mailbox.h"
#include "job/footprint/process_status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_GUARD (64 * KIB)

struct area {
    struct range range;
    bool is_accessible, is_writable, is_executable, is_shared;
    uint64_t device_major;
    uint64_t inode;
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

/* Reads "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME". */
static bool parse_heading(const char *line, struct area *area)
{
    char *rest;
    struct range range = {.start = strtoull(line, &rest, 16)};
    if (*rest != '-')
        return false;
    range.end = strtoull(rest + 1, &rest, 16);
    if (strlen(rest) < sizeof " rwxp")
        return false;
    *area = (struct area){
        .range = range,
        .is_accessible = strncmp(rest, " ---", 4) != 0,
        .is_writable = rest[2] == 'w',
        .is_executable = rest[3] == 'x',
        .is_shared = rest[4] == 's',
    };
    (void)strtoull(rest + 5, &rest, 16);
    area->device_major = strtoull(rest, &rest, 16);
    (void)strtoull(rest + (*rest == ':'), &rest, 16);
    area->inode = strtoull(rest, &rest, 10);
    const char *name = rest + strspn(rest, " \n");
    area->is_named = *name != '\0';
    area->is_main_stack = proc_row(name, "[stack]") != NULL;
    area->is_mailbox = proc_row(name, "/memfd:farpage-mailbox") != NULL;
    area->is_shim = strstr(name, "/libfarpage-preload.so") != NULL;
    return true;
}

static uint64_t *place_of_anonymous(const struct parser *parser)
{
    const struct area *area = &parser->area;
    const struct area *below = &parser->below;
    struct resident *resident = parser->resident;
    if (area->is_main_stack)
        return &resident->kinds[UNPAGED_STACK];
    if (area->is_named || below->range.end != area->range.start)
        return &resident->heap;
    /* The loader puts what starts as zeros right above the rest of an object's data. */
    if (below->inode != 0 && below->inode == parser->code_inode && below->is_writable)
        return below->inode == parser->program_inode ? &resident->kinds[UNPAGED_STATIC]
                                                     : &resident->above_library;
    bool is_guard =
        below->inode == 0 && !below->is_accessible && range_bytes(below->range) <= LARGEST_GUARD;
    return is_guard ? &resident->above_guard : &resident->heap;
}

static void add_area(struct parser *parser, const char *flags)
{
    const struct area *area = &parser->area;
    struct resident *resident = parser->resident;
    resident->has_shim |= area->is_shim;
    resident->has_mailbox |= area->is_mailbox;
    if (area->is_executable && area->inode != 0) {
        parser->code_inode = area->inode;
        parser->program_inode = parser->program_inode ? parser->program_inode : area->inode;
    }
    if (area->is_mailbox || !range_is_empty(range_overlap(area->range, parser->agent_area)))
        return;

    resident->kinds[UNPAGED_HUGETLB] += area->private_hugetlb;
    resident->shared_hugetlb += area->shared_hugetlb;
    bool is_registered = area->inode == 0 && strstr(flags, " um");
    resident->registered_whole += is_registered ? area->anonymous : 0;
    if (area->is_shared)
        resident->kinds[UNPAGED_SHARED] += area->device_major == 0 ? area->proportional : 0;
    else if (area->inode != 0)
        resident->kinds[area->inode == parser->code_inode ? UNPAGED_STATIC : UNPAGED_FILE] +=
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
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/smaps", thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    struct parser parser = {
        resident,
        .agent_area = {agent_area, agent_area ? agent_area + sizeof(struct agent_area) : 0}};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        take_line(&parser, line);
    int status = ferror(file) || range_is_empty(parser.below.range) ? -ESRCH : 0;
    free(line);
    fclose(file);
    return status;
}
