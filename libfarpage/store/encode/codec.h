#pragma once

#include "base/units.h"
#include "settings/settings.h"
#include "store/encode/cipher.h"

/* A page that does not shrink to this is stored whole. */
enum {
    WORTHWHILE_BYTES = PAGE_BYTES * 7 / 8
};

/* Random, and the job's own. They never leave the pager. */
struct page_keys {
    uint8_t digest[KEY_BYTES];
    uint8_t cipher[KEY_BYTES];
};

/*
 * What the pager keeps of a stored page: enough to check it on its way back, and to tell whether a
 * page has changed since. There is room for one tag, so which it is depends on the page:
 *
 *   Page                   Stored bytes           `tag`
 *   not encrypted          the page, or its LZ4   the digest
 *   encrypted, whole       ciphertext             GCM's
 *   encrypted, compressed  ciphertext, GCM's tag  the digest
 *
 * The digest is Poly1305 of the plain page. One key may serve many pages only because no digest
 * ever leaves this process.
 */
struct page_auth {
    struct tag tag;
    uint64_t nonce;
    bool is_verbatim; /* Neither compressed nor encrypted, whatever the settings. */
};

/* Turns pages into stored bytes and back. One per thread. */
struct codec {
    EVP_MAC_CTX *mac;
    const uint8_t *digest_key;
    EVP_CIPHER_CTX *cipher; /* NULL without encryption. */
    enum compression compression;
    uint32_t pages_to_skip;
    uint32_t next_skip;
    uint8_t scratch[PAGE_BYTES];
};

/* It must be destroyed even if this fails. */
int codec_init(struct codec *codec, const struct page_keys *keys, const struct settings *settings,
               struct error *error);
void codec_destroy(struct codec *codec);

bool page_is_zero(const uint8_t *page);

/* A page on its way through the next three, in that order. The caller sets the first two. */
struct draft {
    const uint8_t *page;
    bool is_verbatim;
    bool has_digest;
    struct tag digest;
    uint32_t length; /* Of its stored bytes, once it is packed. */
};

/* Whether it equals the page that was stored in `length` bytes. */
bool codec_matches(struct codec *codec, struct draft *draft, uint32_t length,
                   struct page_auth page_auth);

/* Compresses it, if that pays. The codec holds the result, and must do nothing else meanwhile. */
void codec_pack(struct codec *codec, struct draft *draft);

/* Writes the stored bytes, and returns their tag. No other page may have had that nonce. */
struct tag codec_encode(struct codec *codec, struct draft *draft, uint64_t nonce, uint8_t *encoded);

/*
 * False if the bytes do not give back the page that `page_auth` describes. `page` may be `encoded`,
 * if that is a whole page and not encrypted.
 */
bool codec_decode(struct codec *codec, const uint8_t *encoded, uint32_t length,
                  struct page_auth page_auth, uint8_t *page);
