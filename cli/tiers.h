#pragma once

#include "store/store.h"

/* What `top` and `report` call each tier. The keys match those of the statistics. */
struct tier_names {
    const char *words; /* After a size. */
    const char *label;
    const char *heading;
    const char *key;
    const char *peak_key;
};

static inline const struct tier_names *tier_names(enum tier tier)
{
    static const struct tier_names names[TIERS] = {
        [TIER_SERVERS] = {"on servers", "On servers", "REMOTE", "server_bytes",
                          "peak_server_bytes"},
        [TIER_DISK] = {"on disk", "On disk", "DISK", "spilled_bytes", "peak_spilled_bytes"},
        [TIER_MEMORY] = {"compressed in memory", "Compressed in memory", "COMPRESSED",
                         "compressed_bytes", "peak_compressed_bytes"},
    };
    return &names[tier];
}
