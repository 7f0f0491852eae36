#include "net/wire/proof.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stddef.h>
#include <string.h>

static bool compute(const struct wire_hello *hello, const struct wire_token *secret,
                    uint8_t mac[EVP_MAX_MD_SIZE])
{
    return HMAC(EVP_sha256(), secret->bytes, sizeof secret->bytes, (const uint8_t *)hello,
                offsetof(struct wire_hello, proof), mac, NULL) != NULL;
}

/* Should OpenSSL run out of memory, the server refuses the hello. */
void proof_sign(struct wire_hello *hello, const struct wire_token *secret)
{
    uint8_t mac[EVP_MAX_MD_SIZE];
    if (compute(hello, secret, mac))
        memcpy(hello->proof, mac, sizeof hello->proof);
}

bool proof_holds(const struct wire_hello *hello, const struct wire_token *secret)
{
    uint8_t mac[EVP_MAX_MD_SIZE];
    return compute(hello, secret, mac) &&
           CRYPTO_memcmp(mac, hello->proof, sizeof hello->proof) == 0;
}

bool proof_use_serial(struct serial_record *record, uint64_t serial)
{
    uint64_t *highest = &record->highest[serial % SERIAL_SLOTS];
    if (serial <= *highest)
        return false;
    *highest = serial;
    return true;
}
