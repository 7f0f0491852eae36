#pragma once

#include "store/write/repair.h"
#include "store/write/rewriter.h"

/* Chooses the stripes that are rewritten to save room, and has them moved. It is the writer's. */
struct compaction {
    struct store *store;
    const struct repair *repair;
    struct reader *rewriter;
    struct appender *appenders; /* By residence. */
    uint32_t victim_cursor;
    uint32_t memory_cursor;
    uint32_t stripes_to_visit; /* For chunks in slabs that are being emptied. */
    uint64_t slabs_chosen_at;
};

/*
 * Closes gaps in stripes, empties sparse slabs, and moves to the disk what no longer earns its
 * place in memory: a little of each. Returns 1 if there is more to do at once.
 */
int compaction_maintain(struct compaction *compaction, struct error *error);

/* For a full store: empties one stripe, however dense. Returns 1 if it did. */
int compaction_force(struct compaction *compaction, enum residence residence, bool is_thorough,
                     struct error *error);
