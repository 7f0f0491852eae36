#pragma once

#include <stdint.h>
#include <sys/resource.h>

/* The resource limits that can leave farpage no room. These use raw system calls. */

enum limit {
    LIMIT_NONE,
    LIMIT_DESCRIPTORS,
    LIMIT_ADDRESSES,
    LIMIT_DATA,
    LIMIT_STACK,
    LIMIT_TASKS,
    LIMIT_COUNT
};

/* Beside a pager's first threads: two later ones, and the program, its agent and its admission. */
enum {
    SPARE_TASKS = 5
};

extern const struct limit_facts {
    int resource;
    const char *name;
    const char *flag; /* Of `ulimit`, which counts in `unit`. */
    uint64_t unit;
    uint64_t least; /* With less, a pager may not get as far as to say what it lacks. */
} limit_facts[LIMIT_COUNT];

struct rlimit limit_values(enum limit limit);

/* Up to the hard limit. */
void limit_set_soft(enum limit limit, uint64_t wanted);

/* The limit that refuses this process so much more memory, or LIMIT_NONE. */
enum limit limit_against_mapping(uint64_t bytes);
