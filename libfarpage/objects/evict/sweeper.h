#pragma once

#include "objects/evict/packer.h"

enum {
    MOST_LEAVING = 1024
};

/* Chooses the objects that leave, and sends them off in batches. It is the evacuator's. */
struct sweeper {
    struct packer packer;
    uint32_t leaving[MOST_LEAVING];
    uint32_t leaving_count;
    uint64_t leaving_bytes;
};

/* A cold one joins the batch, and any other cools. If `forced`, all count as cold. */
void sweeper_visit(struct sweeper *sweeper, uint32_t id, bool forced);

/* Afterwards no object is leaving: each is far, or local again. */
void sweeper_flush(struct sweeper *sweeper);
