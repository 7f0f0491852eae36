#include "store/encode/codec.h"

#include <errno.h>
#include <lz4.h>
#include <openssl/crypto.h>
#include <stdlib.h>

enum {
    LONGEST_SKIP = 32
};

int codec_init(struct codec *codec, const struct page_keys *keys, const struct settings *settings,
               struct error *error)
{
    EVP_MAC *poly1305 = EVP_MAC_fetch(NULL, "POLY1305", NULL);
    *codec = (struct codec){
        .mac = poly1305 ? EVP_MAC_CTX_new(poly1305) : NULL,
        .digest_key = keys->digest,
        .cipher = settings->encrypt ? cipher_open(keys->cipher) : NULL,
        .compression = settings->compress,
    };
    EVP_MAC_free(poly1305);
    if (!codec->mac)
        return error_set(error, -ENOTSUP, "OpenSSL offers no Poly1305, which checks stored pages");
    if (settings->encrypt && !codec->cipher)
        return error_set(error, -ENOTSUP, "OpenSSL offers no AES-256-GCM, which --encrypt needs");
    return 0;
}

void codec_destroy(struct codec *codec)
{
    EVP_CIPHER_CTX_free(codec->cipher);
    EVP_MAC_CTX_free(codec->mac);
}

bool page_is_zero(const uint8_t *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

static struct tag digest_of(struct codec *codec, const uint8_t *page)
{
    struct tag tag;
    size_t length;
    if (!EVP_MAC_init(codec->mac, codec->digest_key, KEY_BYTES, NULL) ||
        !EVP_MAC_update(codec->mac, page, PAGE_BYTES) ||
        !EVP_MAC_final(codec->mac, tag.bytes, &length, sizeof tag.bytes)) {
        log_line(LOG_ERROR, "OpenSSL could not compute a page's tag");
        abort();
    }
    return tag;
}

static struct tag draft_digest(struct codec *codec, struct draft *draft)
{
    if (!draft->has_digest)
        draft->digest = digest_of(codec, draft->page);
    draft->has_digest = true;
    return draft->digest;
}

static bool tag_equal(struct tag a, struct tag b)
{
    return CRYPTO_memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

bool codec_matches(struct codec *codec, struct draft *draft, uint32_t length,
                   struct page_auth page_auth)
{
    if (!codec->cipher || length < PAGE_BYTES)
        return tag_equal(draft_digest(codec, draft), page_auth.tag);
    /* This ciphertext has a used nonce. Only its tag is looked at, and neither is ever stored. */
    return tag_equal(
        cipher_encrypt(codec->cipher, page_auth.nonce, draft->page, PAGE_BYTES, codec->scratch),
        page_auth.tag);
}

static bool worth_trying(struct codec *codec)
{
    if (codec->pages_to_skip == 0)
        return codec->compression != COMPRESS_OFF;
    codec->pages_to_skip--;
    return false;
}

void codec_pack(struct codec *codec, struct draft *draft)
{
    draft->length = PAGE_BYTES;
    if (draft->is_verbatim || !worth_trying(codec))
        return;

    int packed = LZ4_compress_default((const char *)draft->page, (char *)codec->scratch, PAGE_BYTES,
                                      WORTHWHILE_BYTES);
    if (packed > 0) {
        codec->next_skip = 0;
        draft->length = (uint32_t)packed + (codec->cipher ? sizeof(struct tag) : 0);
    } else if (codec->compression == COMPRESS_AUTO) {
        /* Neighbours tend to be alike, so each failure in a row makes the next try rarer. */
        codec->pages_to_skip = codec->next_skip;
        codec->next_skip = (uint32_t)min_u64(2 * codec->next_skip + 1, LONGEST_SKIP);
    }
}

struct tag codec_encode(struct codec *codec, struct draft *draft, uint64_t nonce, uint8_t *encoded)
{
    bool is_whole = draft->length == PAGE_BYTES;
    if (codec->cipher && is_whole && !draft->is_verbatim)
        return cipher_encrypt(codec->cipher, nonce, draft->page, PAGE_BYTES, encoded);

    if (codec->cipher && !is_whole)
        seal(codec->cipher, nonce, codec->scratch, draft->length - sizeof(struct tag), encoded);
    else
        memcpy(encoded, is_whole ? draft->page : codec->scratch, draft->length);
    return draft_digest(codec, draft);
}

static bool unpack(const uint8_t *packed, uint32_t length, uint8_t *page)
{
    return LZ4_decompress_safe((const char *)packed, (char *)page, (int)length, PAGE_BYTES) ==
           PAGE_BYTES;
}

static bool decode_encrypted(struct codec *codec, const uint8_t *encoded, uint32_t length,
                             struct page_auth page_auth, uint8_t *page)
{
    if (length == PAGE_BYTES)
        return cipher_decrypt(codec->cipher, page_auth.nonce, page_auth.tag, encoded, PAGE_BYTES,
                              page);

    uint32_t packed = length - sizeof(struct tag);
    return unseal(codec->cipher, page_auth.nonce, encoded, packed, codec->scratch) &&
           unpack(codec->scratch, packed, page);
}

bool codec_decode(struct codec *codec, const uint8_t *encoded, uint32_t length,
                  struct page_auth page_auth, uint8_t *page)
{
    if (codec->cipher && !page_auth.is_verbatim)
        return decode_encrypted(codec, encoded, length, page_auth, page);

    if (length < PAGE_BYTES) {
        if (!unpack(encoded, length, page))
            return false;
    } else if (page != encoded) {
        memcpy(page, encoded, PAGE_BYTES);
    }
    return tag_equal(digest_of(codec, page), page_auth.tag);
}
