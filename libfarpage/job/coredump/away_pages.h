#pragma once

#include "pager/space/space.h"

/* The pages that a process lacks, as they were at one moment, and a way to write them to a file. */

struct away_page {
    uint64_t address; /* First, for compare_u64(). */
    uint64_t offset;  /* Where in the file it is to go. 0: nowhere, or it has been written. */
    uint8_t *bytes;   /* A copy of its own, unless it has a slot. Neither: the agent had it. */
    slot_id slot;
    uint32_t staged_at; /* If the agent had it, its index in staging. */
};

struct away_pages {
    struct store *store;
    struct away_page *items;
    size_t count;
    size_t capacity;
};

/* Adds those of a space. They outlast it. */
void away_pages_collect(struct away_pages *pages, const struct space *space);
void away_pages_add_copy(struct away_pages *pages, uint64_t address, const uint8_t *bytes);
void away_pages_free(struct away_pages *pages);

/* Writes each page that has an offset. After a failure, the unwritten ones still have theirs. */
int away_pages_write(struct away_pages *pages, int file, struct error *error);
