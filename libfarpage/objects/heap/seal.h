#pragma once

/*
 * Small objects and table entries are read alone, so each is sealed alone, whatever --encrypt says:
 * the tag is what checks it. No two pages have one serial, so each place has a nonce of its own,
 * and bytes from another place or an earlier page do not open.
 */

#include "base/units.h"
#include "store/encode/cipher.h"

#include <string.h>

enum {
    SEAL_BYTES = sizeof(struct tag)
};

static inline uint64_t seal_nonce(uint64_t serial, uint32_t offset)
{
    return serial * PAGE_BYTES + offset;
}

static inline void seal(struct cipher *cipher, uint64_t nonce, const uint8_t *plain,
                        uint32_t length, uint8_t *sealed)
{
    struct tag tag = cipher_encrypt(cipher, nonce, plain, length, sealed);
    memcpy(sealed + length, &tag, sizeof tag);
}

static inline bool unseal(struct cipher *cipher, uint64_t nonce, const uint8_t *sealed,
                          uint32_t length, uint8_t *plain)
{
    struct tag tag;
    memcpy(&tag, sealed + length, sizeof tag);
    return cipher_decrypt(cipher, nonce, tag, sealed, length, plain);
}
