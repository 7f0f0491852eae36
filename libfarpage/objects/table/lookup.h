#pragma once

#include "objects/table/table.h"

enum {
    LOOKUPS_AT_ONCE = EXCERPTS_AT_ONCE
};

enum verdict {
    VERDICT_OPEN,
    VERDICT_FOUND,
    VERDICT_ABSENT,
};

/* Part of a leaf, as a server gave it. Nothing has checked it. */
struct leaf_excerpt {
    struct leaf_span span; /* The length is 0 if there is none. */
    union {
        struct leaf_index index;
        uint8_t bytes[LONGEST_RECORD + LEAF_TAG_BYTES];
    };
};

/* The search for one name in one leaf. */
struct lookup {
    union record_room name;
    struct hash hash;
    struct leaf leaf; /* The caller holds its slot. */
    enum verdict verdict;
    union record_room found;
    struct leaf_excerpt excerpt;
    /* What a search ends with. */
    struct bucket *bucket;
    const struct record *record; /* In the cache, or `found`. NULL: there is none. */
};

/* Gives each its verdict. That a name is absent is checked as surely as a record is. */
int look_up(struct farpage_hash *table, struct lookup *const *lookups, size_t count,
            struct error *error);

/* The last of the ways that a heap's servers offer. */
enum farpage_hash_way last_way(const struct farpage_heap *heap);
