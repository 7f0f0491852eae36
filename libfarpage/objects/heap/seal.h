#pragma once

/*
 * Small objects and table entries are read alone, so each is sealed alone, whatever --encrypt says:
 * the tag is what checks it. No two pages have one serial, so each place has a nonce of its own,
 * and bytes from another place or an earlier page do not open.
 */

#include "base/units.h"
#include "store/encode/cipher.h"

enum {
    SEAL_BYTES = sizeof(struct tag)
};

static inline uint64_t seal_nonce(uint64_t serial, uint32_t offset)
{
    return serial * PAGE_BYTES + offset;
}
