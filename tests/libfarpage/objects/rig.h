#pragma once

/* A heap on real servers, through the public header alone. Whatever goes wrong fails the test. */

#include "../base/seeded.h"
#include "base/units.h"
#include "server_fixture.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <farpage.h>
#include <string.h>

#define must(call)                                                                  \
    do {                                                                            \
        int outcome = (call);                                                       \
        if (outcome < 0)                                                            \
            cr_assert_fail("%s gave %d: %s", #call, outcome, farpage_last_error()); \
    } while (0)

#define assert_error_has(part) \
    cr_assert(strstr(farpage_last_error(), part), "%s", farpage_last_error())

enum {
    THREADS = 3,
    MOST_SERVERS = 6,
};

struct rig {
    struct server_fixture servers[MOST_SERVERS];
    uint32_t server_count;
    farpage_heap *heap;
    farpage_scope *ballast;
};

extern struct rig rig;

/* With a budget of 16M. `setting` and `other` may be NULL. */
void rig_open(uint32_t servers, const char *capacity, const char *setting, const char *other);
void rig_close(void);

/* Has a scope hold all of the budget but this, so that little data is enough to overflow it. */
void rig_leave_room(uint64_t bytes);

uint64_t rig_statistic(const char *name);

/* Waits until the statistic is no more than that. */
void rig_await_at_most(const char *name, uint64_t most);

/* Pushes out whatever no scope holds. */
void rig_evict_all(void);

/* Runs it on THREADS threads, numbered from 0. */
void in_threads(void (*run)(uint32_t thread));

/* Bytes that do not compress, and depend on all of the seed. A seed of 0 gives zeros. */
void fill(void *bytes, size_t length, uint64_t seed);
bool holds(const void *bytes, size_t length, uint64_t seed);
