#pragma once

#include "objects/heap/backing.h"
#include "objects/heap/object_writer.h"

enum {
    MOST_IN_A_PACK = PAGE_BYTES / PACK_OVERHEAD
};

/* Fills packs. An object's entry changes only once its pack is stored, so a failure loses none. */
struct packer {
    struct object_writer *object_writer;
    uint64_t serial;
    uint32_t filled;
    uint32_t count;
    struct member {
        uint32_t id;
        uint64_t entry; /* What it must still be: leaving, or in an older pack. */
        struct packed_place place;
    } members[MOST_IN_A_PACK];
    uint8_t page[PAGE_BYTES];
    uint32_t compaction_cursor;
};

bool packer_has_room(const struct packer *packer, uint64_t size);
void packer_add(struct packer *packer, uint32_t id, uint64_t entry, const uint8_t *bytes,
                uint32_t size);

void packer_flush(struct packer *packer);

/* Moves the objects out of some sparse packs, if there are too many. True: call it again. */
bool packer_compact(struct packer *packer);
