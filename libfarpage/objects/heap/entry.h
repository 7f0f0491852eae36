#pragma once

/*
 * All that a heap keeps of an object that is far: one word.
 *
 *   bits 56-63   its generation, which a far pointer repeats
 *   bits 4-55    by kind: the next free id, a place in a pack, an extent, a size, or a cell
 *   bits 0-3     its kind, or ENTRY_LOCAL with ENTRY_DIRTY and its heat
 *
 * A *backing* is such a word with no generation, of a kind from ENTRY_PACKED to ENTRY_BLANK.
 */

#include <stdbool.h>
#include <stdint.h>

#define ENTRY_GENERATION (UINT64_C(0xff) << 56)
#define ENTRY_NEXT_GENERATION (UINT64_C(1) << 56)

enum {
    ENTRY_LOCAL = 1,
    ENTRY_DIRTY = 2,
    ENTRY_WARM = 4,
    ENTRY_HOTTEST = 12,

    ENTRY_FREE = 0,
    ENTRY_PACKED = 2,
    ENTRY_PAGED = 4,
    ENTRY_BLANK = 6,
    ENTRY_LEAVING = 8, /* Still in its cell, perhaps with ENTRY_DIRTY. Any use takes it back. */

    ENTRY_KIND = 15,
    ENTRY_PAYLOAD_SHIFT = 4,
};

/* An object that is local. */
struct cell {
    uint64_t backing; /* Its last stored copy, or 0. */
    uint64_t size;
    uint8_t bytes[];
};

static inline uint64_t entry_payload(uint64_t entry)
{
    return (entry & ~ENTRY_GENERATION) >> ENTRY_PAYLOAD_SHIFT;
}

static inline void *entry_address(uint64_t entry)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the word holds an address.
    return (void *)(entry_payload(entry) << ENTRY_PAYLOAD_SHIFT);
}

static inline bool entry_is_leaving(uint64_t entry)
{
    return (entry & ENTRY_KIND & ~(uint64_t)ENTRY_DIRTY) == ENTRY_LEAVING;
}

static inline bool entry_has_cell(uint64_t entry)
{
    return (entry & ENTRY_LOCAL) || entry_is_leaving(entry);
}

static inline uint64_t entry_with_kind(uint64_t entry, uint64_t kind)
{
    return (entry & ~(uint64_t)ENTRY_KIND) | kind;
}
