#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* What the kernel charges for each step of paging in user space, with no farpage involved. */

enum floor_step {
    FLOOR_FIRST_TOUCH,
    FLOOR_FAULT,
    FLOOR_FAULT_OTHER_CORE,
    FLOOR_FAULT_UNPINNED,
    FLOOR_TCP_FAULT,
    FLOOR_TCP_FAULT_UNPINNED,
    FLOOR_COPY_ALONE,
    FLOOR_COPY,
    FLOOR_MOVE_ALONE,
    FLOOR_MOVE,
    FLOOR_STEP_COUNT,
};

enum {
    FLOOR_BATCH_PAGES = 64,
    FLOOR_PAGES = 65536,
};

/* Microseconds a page: the median of single faults, or the mean over batches. */
struct floor_cost {
    double typical_us;
    double p99_us; /* NAN for batches. */
};

const char *floor_name(enum floor_step step);
const char *floor_description(enum floor_step step);

/* False if the step needs a second core and there is none. */
bool floor_is_measurable(enum floor_step step);

int floor_measure(enum floor_step step, uint64_t pages, struct floor_cost *cost,
                  struct error *error);
