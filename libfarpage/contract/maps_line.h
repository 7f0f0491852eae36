#pragma once

#include "contract/range_set.h"

/* A line of /proc/PID/maps, which also heads each mapping in smaps. */
struct maps_line {
    struct range range;
    int protection;
    bool is_shared;
    bool is_anonymous; /* Private, and of no file. */
    uint64_t file_offset;
    uint64_t device_major;
    uint64_t inode;
    const char *name; /* The rest of the text. */
};

/* False for any other line, and then `parsed` is unchanged. */
bool maps_line_parse(const char *text, struct maps_line *parsed);
