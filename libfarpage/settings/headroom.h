#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Watches how much more memory this process's cgroups and its machine can give. */
struct headroom;

struct headroom_sample {
    uint64_t limit; /* The limit, of a cgroup or the machine, that leaves the least free. */
    uint64_t free;  /* What is left under it. File cache counts as free. */
};

/* `root` is "" outside tests, which lay out a /proc and /sys of their own beneath it. */
int headroom_open(const char *root, struct headroom **headroom);
struct headroom_sample headroom_measure(struct headroom *headroom);

/* The cgroup's file that sets a sample's limit. False if none in view does. */
bool headroom_find_limit(const struct headroom *headroom, uint64_t limit, char path[PATH_MAX]);
void headroom_close(struct headroom *headroom);
