#pragma once

#include "settings/address.h"

#include <stdbool.h>

/* Where a chunk lies. */
enum tier {
    TIER_SERVERS,
    TIER_DISK,
    TIER_MEMORY,
    TIERS,
};

enum server_health {
    SERVER_UP,
    SERVER_DRAINING,
    SERVER_AVOIDED, /* It keeps failing, or has returned wrong bytes. */
    SERVER_AWAY,    /* The job still waits for it. */
    SERVER_LOST,
    SERVER_HEALTHS,
};

struct store_health {
    enum server_health servers[MAX_SERVERS];
    bool is_degraded; /* Some stripes lack a chunk, or new ones would. */
};
