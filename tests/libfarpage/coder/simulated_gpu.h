#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a test sets and sees of the simulated GPU. The module exports one as `simulation`. */
struct simulation {
    bool is_absent;
    uint64_t failing_call; /* This call and all after it fail, as in CUDA. 0 for none. */

    uint64_t calls;
    uint64_t launches;
    uint32_t open_streams;
    uint32_t busy_streams;
    uint32_t most_busy_streams;
};
