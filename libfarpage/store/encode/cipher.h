#pragma once

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    KEY_BYTES = 32
};

struct tag {
    uint8_t bytes[16];
};

/*
 * AES-256-GCM with its key schedule made, so that no page allocates. One per thread. NULL if
 * OpenSSL does not offer it. EVP_CIPHER_CTX_free() wipes the key schedule.
 */
EVP_CIPHER_CTX *cipher_open(const uint8_t key[KEY_BYTES]);

/*
 * Of all the results for one nonce, only one may ever leave this process. If `encrypted` is NULL,
 * the tag vouches for bytes that stay readable.
 */
struct tag cipher_encrypt(EVP_CIPHER_CTX *cipher, uint64_t nonce, const uint8_t *plain,
                          uint32_t length, uint8_t *encrypted);

/* False, and `plain` is zeros, unless these very bytes were encrypted with that nonce and tag. */
bool cipher_decrypt(EVP_CIPHER_CTX *cipher, uint64_t nonce, struct tag tag,
                    const uint8_t *encrypted, uint32_t length, uint8_t *plain);

/* The same two, with the tag right behind the `length` bytes of ciphertext. */
static inline void seal(EVP_CIPHER_CTX *cipher, uint64_t nonce, const uint8_t *plain,
                        uint32_t length, uint8_t *sealed)
{
    struct tag tag = cipher_encrypt(cipher, nonce, plain, length, sealed);
    memcpy(sealed + length, &tag, sizeof tag);
}

static inline bool unseal(EVP_CIPHER_CTX *cipher, uint64_t nonce, const uint8_t *sealed,
                          uint32_t length, uint8_t *plain)
{
    struct tag tag;
    memcpy(&tag, sealed + length, sizeof tag);
    return cipher_decrypt(cipher, nonce, tag, sealed, length, plain);
}
