#pragma once

#include <stdint.h>

/* A stored page. It never changes, and lives until its last reference is released. */
typedef uint32_t slot_id;
enum {
    NO_SLOT = 0
};
