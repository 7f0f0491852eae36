#include "store/codec.h"

#include "base/units.h"

#include <errno.h>
#include <lz4.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORTHWHILE_BYTES = PAGE_BYTES * 7 / 8,
    LONGEST_SKIP = 32,
};

int codec_init(struct codec *codec, const uint8_t key[TAG_KEY_BYTES], enum compression compression)
{
    EVP_MAC *poly1305 = EVP_MAC_fetch(NULL, "POLY1305", NULL);
    *codec = (struct codec){
        .mac = poly1305 ? EVP_MAC_CTX_new(poly1305) : NULL,
        .key = key,
        .compression = compression,
    };
    EVP_MAC_free(poly1305);
    return codec->mac ? 0 : -ENOTSUP;
}

void codec_destroy(struct codec *codec)
{
    EVP_MAC_CTX_free(codec->mac);
}

bool page_is_zero(const uint8_t *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

struct tag codec_tag(struct codec *codec, const uint8_t *page)
{
    struct tag tag;
    size_t length;
    if (!EVP_MAC_init(codec->mac, codec->key, TAG_KEY_BYTES, NULL) ||
        !EVP_MAC_update(codec->mac, page, PAGE_BYTES) ||
        !EVP_MAC_final(codec->mac, tag.bytes, &length, sizeof tag.bytes)) {
        log_line(LOG_ERROR, "OpenSSL could not compute a page's tag");
        abort();
    }
    return tag;
}

bool tag_equal(const struct tag *a, const struct tag *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static bool worth_trying(struct codec *codec)
{
    if (codec->pages_to_skip == 0)
        return codec->compression != COMPRESS_OFF;
    codec->pages_to_skip--;
    return false;
}

const uint8_t *codec_encode(struct codec *codec, const uint8_t *page, uint8_t *scratch,
                            uint32_t *length)
{
    *length = PAGE_BYTES;
    if (!worth_trying(codec))
        return page;

    int packed =
        LZ4_compress_default((const char *)page, (char *)scratch, PAGE_BYTES, WORTHWHILE_BYTES);
    if (packed > 0) {
        codec->next_skip = 0;
        *length = (uint32_t)packed;
        return scratch;
    }
    /* Neighbouring pages tend to be alike, so each failure in a row makes the next try rarer. */
    if (codec->compression == COMPRESS_AUTO) {
        codec->pages_to_skip = codec->next_skip;
        codec->next_skip = (uint32_t)min_u64(2 * codec->next_skip + 1, LONGEST_SKIP);
    }
    return page;
}

bool codec_decode(struct codec *codec, const uint8_t *encoded, uint32_t length,
                  const struct tag *tag, uint8_t *page)
{
    if (length < PAGE_BYTES) {
        if (LZ4_decompress_safe((const char *)encoded, (char *)page, (int)length, PAGE_BYTES) !=
            PAGE_BYTES)
            return false;
    } else if (page != encoded) {
        memcpy(page, encoded, PAGE_BYTES);
    }
    struct tag found = codec_tag(codec, page);
    return tag_equal(&found, tag);
}
