/* The input as a core file, a core_pattern, a thread's stat and a process's smaps. */
#include "input.h"

#include "../../preload/coredump/layout.h"
#include "job/coredump/origin.h"
#include "job/coredump/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int as_file(struct input input)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    ssize_t written = write(file, input.bytes, input.size);
    assert(written == (ssize_t)input.size);
    return file;
}

static void try_core(struct input input)
{
    struct core_file core;
    bool is_core = core_file_open(&core, as_file(input));
    for (size_t i = 0; is_core && i < core.segment_count; i++) {
        struct range dumped = core_file_dumped(&core, i);
        uint64_t offset = core_file_locate(&core, dumped.start);
        assert(range_bytes(dumped) <= min_u64(input.size, range_bytes(core_file_mapped(&core, i))));
        assert(offset == 0 || offset + PAGE_BYTES <= input.size);
        core_file_show(&core, i, dumped.end);
        assert(lseek(core.descriptor, 0, SEEK_END) == (off_t)input.size);
    }
    core_file_close(&core);
}

static void try_pattern(struct input input)
{
    char pattern[PATTERN_BYTES + 1] = "";
    char glob[PATTERN_GLOB_BYTES];
    input_take(&input, pattern, PATTERN_BYTES);
    if (pattern_to_glob(pattern, glob) && !strpbrk(pattern, "%\n"))
        assert(fnmatch(glob, pattern, FNM_PATHNAME) == 0);
}

static void try_stat(struct input input)
{
    struct origin origin = origin_create();
    origin.agent_stat = as_file(input);
    origin_is_dying(&origin);
    origin_close(&origin);
}

static void try_smaps(struct input input)
{
    char *text = input_text(input);
    struct layout layout = {calloc(layout_count(text), sizeof(struct area)), 0};
    layout_parse(text, &layout);
    for (size_t i = 0; i < layout.count; i++)
        assert(!range_is_empty(layout.areas[i].range) && !strchr(layout.areas[i].name, '\n'));
    free(layout.areas);
    free(text);
}

void fuzz(struct input input)
{
    try_core(input);
    try_pattern(input);
    try_stat(input);
    try_smaps(input);
}
