#pragma once

#include "base/units.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A plain model of memory. It lies in static storage, which is not paged. */

enum {
    MOST_THREADS = 16,
    REGIONS_PER_THREAD = 24,
    MOST_PAGES = 256
};

struct region {
    uint8_t *base; /* NULL: there is none. */
    size_t pages;
    bool from_malloc;
    bool is_one_mapping;        /* Only then may it be remapped. */
    _Atomic bool in_flux;       /* A child that is forked meanwhile cannot know what it holds. */
    uint64_t seeds[MOST_PAGES]; /* What each page holds. 0: zeros. */
};

struct worker {
    uint64_t random;
    const char *operation;
    int scratch_file;
    int memory_file; /* /proc/self/mem */
    int pipe[2];
    /* The page that the pipe refers to. */
    struct hold {
        struct region *region; /* NULL: there is none. */
        size_t index;
        uint64_t forks_ended;
    } hold;
    struct region regions[REGIONS_PER_THREAD];
};

/* After a fork, a write gives the program a new page, and the pipe keeps the old one. */
extern _Atomic uint64_t forks_begun, forks_ended;

/*
 * A discard without an event that is undone during another thread's fork stops the job, as it
 * must. So forks hold this for writing, and such undoing for reading.
 */
extern pthread_rwlock_t forks_apart;

uint64_t draw(struct worker *worker, uint64_t below);

/* Ends the process, and says what was being done. */
__attribute__((noreturn)) void give_up(const struct worker *worker, const char *problem);

uint8_t *page_at(const struct region *region, size_t index);
bool page_holds(const uint8_t *page, uint64_t seed);
void write_page(struct worker *worker, struct region *region, size_t index);
void check_page(const struct worker *worker, const struct region *region, size_t index);
void note_zeros(struct region *region, size_t first, size_t count);
