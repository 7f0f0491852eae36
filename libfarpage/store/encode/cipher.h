#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    KEY_BYTES = 32
};

struct tag {
    uint8_t bytes[16];
};

/* AES-256-GCM with its key schedule made, so that no page allocates. One per thread. */
struct cipher;

/* NULL if OpenSSL does not offer it. Closing wipes the key schedule, and accepts NULL. */
struct cipher *cipher_open(const uint8_t key[KEY_BYTES]);
void cipher_close(struct cipher *cipher);

/* Of all the results for one nonce, only one may ever leave this process. */
struct tag cipher_encrypt(struct cipher *cipher, uint64_t nonce, const uint8_t *plain,
                          uint32_t length, uint8_t *encrypted);

/* False, and `plain` is zeros, unless these very bytes were encrypted with that nonce and tag. */
bool cipher_decrypt(struct cipher *cipher, uint64_t nonce, struct tag tag, const uint8_t *encrypted,
                    uint32_t length, uint8_t *plain);

/* The tag of bytes that stay readable. The nonce must be one that nothing is encrypted with. */
struct tag cipher_vouch(struct cipher *cipher, uint64_t nonce, const uint8_t *bytes,
                        uint32_t length);
