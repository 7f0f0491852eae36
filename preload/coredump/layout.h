#pragma once

#include "contract/range_set.h"

/* The mappings of this process, from its smaps. It does not use the program's heap. */

struct area {
    struct range range;
    uint64_t file_offset;
    const char *name;
    int protection;
    bool is_shared;
    bool is_file;     /* Shared anonymous memory is a deleted one. */
    bool has_changes; /* Some of its pages are anonymous, in memory or in swap. */
    bool is_paged;
    bool is_excluded; /* From cores, by MADV_DONTDUMP or as a device's. */
    /* The writer's: its place in the core, and how much of it is there. */
    uint64_t core_offset;
    uint64_t dumped_bytes;
};

struct layout {
    struct area *areas;
    size_t count;
};

/* The areas point into `text`, which is changed. */
size_t layout_count(const char *text);
void layout_parse(char *text, struct layout *layout);

/* Its memory is never freed. */
bool layout_read(struct layout *layout);
