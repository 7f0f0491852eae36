/* What the machine says: cgroups, /proc, programs' headers, Slurm. The first line is the PATH. */
#include "commands.h"
#include "files.h"

#include "attach/join/inspect.h"
#include "job/footprint/estimate.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/thread_placement.h"
#include "pager/kernel/threads.h"
#include "settings/headroom.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void try_headroom(void)
{
    struct headroom *headroom;
    if (headroom_open("", &headroom) < 0)
        return;
    headroom_measure(headroom);
    headroom_close(headroom);
}

static void check_selection(const struct mappings *mappings, uint32_t required)
{
    struct range_set set = mappings_select(mappings, required, 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < set.count; i++) {
        assert(!range_is_empty(set.items[i]));
        assert(i == 0 || set.items[i - 1].end < set.items[i].start);
        assert(!range_is_empty(mappings_find(mappings, set.items[i].start).range));
        bytes += range_bytes(set.items[i]);
    }
    assert(bytes == set.bytes);
    mappings_exclude(mappings, required, 0, &set);
    assert(set.count == 0 && set.bytes == 0);
    range_set_free(&set);
}

static void try_mappings(void)
{
    struct mappings mappings;
    int smaps = mappings_open(1, "smaps");
    if (smaps < 0)
        return;
    if (mappings_read(smaps, &mappings) == 0) {
        assert(mappings.count > 0);
        check_selection(&mappings, 0);
        check_selection(&mappings, MAPPING_ANONYMOUS);
    }
    free(mappings.items);
    close(smaps);
}

static void try_footprint(void)
{
    struct member member = {.is_fork = process_is_fork(1)};
    if (process_status_read(1, &member.status) == 0)
        assert(member.status.pid > 0 && memchr(member.status.name, 0, PROCESS_NAME_BYTES));
    struct resident resident;
    bool is_read = resident_read(1, GIB, &resident) == 0;
    estimate_take_walk(&member, &member, is_read ? &resident : NULL, false);
    assert(estimate_growth(&member) == 0 && estimate_portion(&member).paged == 0);
}

static void try_survey(void)
{
    process_stat(1);
    thread_cpu(1, 1);
    struct placement placement = thread_placement_read(1, 1, 3);
    assert(placement.nodes != 0 && placement.mode != MPOL_DEFAULT);
}

static void try_program(const char *list)
{
    char **inherited = environ;
    char *variables[2] = {NULL};
    if (asprintf(&variables[0], "PATH=%s", list) < 0)
        abort();
    char found[PATH_MAX];
    environ = variables;
    const char *path = inspect_search("program", found);
    environ = inherited;
    free(variables[0]);

    char warning[200] = "";
    if (path && inspect_program(AT_FDCWD, path, warning, sizeof warning))
        assert(warning[0] == '\'' && strlen(warning) < sizeof warning);
}

void fuzz(struct input input)
{
    char *list = input_text(files_mount(input));
    try_headroom();
    try_mappings();
    try_footprint();
    try_survey();
    try_program(list);
    try_allocation();
    try_job_list();
    free(list);
}
