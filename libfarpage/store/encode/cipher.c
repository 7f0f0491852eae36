#include "store/encode/cipher.h"

#include "base/log.h"

#include <stdlib.h>

enum {
    IV_BYTES = 12
};

enum direction {
    DECRYPT,
    ENCRYPT,
};

EVP_CIPHER_CTX *cipher_open(const uint8_t key[KEY_BYTES])
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    if (cipher && EVP_EncryptInit_ex2(cipher, EVP_aes_256_gcm(), key, NULL, NULL))
        return cipher;
    EVP_CIPHER_CTX_free(cipher);
    return NULL;
}

static void must_succeed(int result)
{
    if (result > 0)
        return;
    log_line(LOG_ERROR, "OpenSSL could not run AES-256-GCM over a page");
    abort();
}

static void transform(EVP_CIPHER_CTX *cipher, enum direction direction, uint64_t nonce,
                      const uint8_t *from, uint32_t length, uint8_t *to)
{
    uint8_t iv[IV_BYTES] = {0};
    int written;
    memcpy(iv, &nonce, sizeof nonce);
    must_succeed(EVP_CipherInit_ex2(cipher, NULL, NULL, iv, direction, NULL));
    must_succeed(EVP_CipherUpdate(cipher, to, &written, from, (int)length));
}

struct tag cipher_encrypt(EVP_CIPHER_CTX *cipher, uint64_t nonce, const uint8_t *plain,
                          uint32_t length, uint8_t *encrypted)
{
    struct tag tag;
    int written;
    transform(cipher, ENCRYPT, nonce, plain, length, encrypted);
    must_succeed(EVP_EncryptFinal_ex(cipher, tag.bytes, &written));
    must_succeed(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, sizeof tag, &tag));
    return tag;
}

bool cipher_decrypt(EVP_CIPHER_CTX *cipher, uint64_t nonce, struct tag tag,
                    const uint8_t *encrypted, uint32_t length, uint8_t *plain)
{
    int written;
    /* GCM reads each byte twice, to check and to decrypt it, and a late read may land between. */
    memcpy(plain, encrypted, length);
    transform(cipher, DECRYPT, nonce, plain, length, plain);
    must_succeed(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, sizeof tag, &tag));
    if (EVP_DecryptFinal_ex(cipher, plain + length, &written) > 0)
        return true;
    memset(plain, 0, length);
    return false;
}
