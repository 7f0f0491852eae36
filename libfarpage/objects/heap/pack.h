#pragma once

#include "objects/heap/seal.h"
#include "store/store.h"
#include "store/stripe/stable_array.h"

#include <stdatomic.h>

/* In a pack, a small object has one of these before it and its seal behind. Id 0 ends the pack. */
struct pack_label {
    uint32_t id;
    uint16_t size;
} __attribute__((packed));

enum {
    PACK_OVERHEAD = sizeof(struct pack_label) + SEAL_BYTES,
    LARGEST_PACKED = PAGE_BYTES / 2 - PACK_OVERHEAD,
    MOST_PACKS = 1 << 28,
};

/* A stored page of small objects. */
struct pack {
    uint64_t serial;
    slot_id slot;
    _Atomic uint32_t held_bytes; /* By backings and fetches. At 0 it is dead. */
    uint32_t next;
};

/* Only the evacuator makes and recycles them. */
struct packs {
    struct stable_array array;
    _Atomic uint32_t dead;
    uint32_t free;
    uint64_t count;
    _Atomic uint64_t held_bytes;
};

struct packed_place {
    uint32_t pack;
    uint32_t offset; /* Of the ciphertext. */
    uint32_t size;
};

static inline struct pack *pack_at(const struct packs *packs, uint32_t id)
{
    return stable_array_at(&packs->array, id);
}

/* 0: out of memory. */
uint32_t pack_create(struct packs *packs, uint64_t serial, slot_id slot, uint32_t held_bytes);
void pack_hold(struct packs *packs, struct packed_place place);
void pack_release(struct packs *packs, struct packed_place place);

/* Releases the slots of the dead ones. */
void packs_free_dead(struct packs *packs, struct store *store);
