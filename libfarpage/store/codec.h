#pragma once

#include "base/settings.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    TAG_KEY_BYTES = 32
};

/*
 * A keyed 128-bit digest of a page's plain bytes. It checks the page on its way back, and tells
 * whether a page has changed since it was stored. Poly1305 may use one key for many pages here
 * because neither the key nor any tag ever leaves this process.
 */
struct tag {
    uint8_t bytes[16];
};

/* Turns pages into stored bytes and back. One per thread. */
struct codec {
    struct evp_mac_ctx_st *mac;
    const uint8_t *key;
    enum compression compression;
    uint32_t pages_to_skip;
    uint32_t next_skip;
};

int codec_init(struct codec *codec, const uint8_t key[TAG_KEY_BYTES], enum compression compression);
void codec_destroy(struct codec *codec);

bool page_is_zero(const uint8_t *page);
struct tag codec_tag(struct codec *codec, const uint8_t *page);
bool tag_equal(const struct tag *a, const struct tag *b);

/* Returns `page` itself, or `scratch` holding less than a page of compressed bytes. */
const uint8_t *codec_encode(struct codec *codec, const uint8_t *page, uint8_t *scratch,
                            uint32_t *length);

/* False if the bytes do not give back the page that had this tag. `page` may be `encoded`, if
 * that is a whole page. */
bool codec_decode(struct codec *codec, const uint8_t *encoded, uint32_t length,
                  const struct tag *tag, uint8_t *page);
