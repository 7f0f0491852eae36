#include "../base/seeded.h"
#include "rig.h"
#include "store/codec.h"

#include <string.h>

static const uint8_t key[TAG_KEY_BYTES] = "thirty-one bytes that are a key";

static uint32_t encoded_length(struct codec *codec, struct content content)
{
    uint8_t page[PAGE_BYTES];
    uint8_t scratch[PAGE_BYTES];
    uint32_t length;
    content_render(content, page);
    codec_encode(codec, page, scratch, &length);
    return length;
}

Test(codec, a_damaged_page_is_refused_or_comes_back_right)
{
    struct codec codec;
    struct seeded seeded = {{3, 3, 3}};
    unsigned refusals = 0;
    cr_assert_eq(codec_init(&codec, key, COMPRESS_ON), 0);
    for (uint64_t round = 1; round <= PROPERTY_ROUNDS; round++) {
        uint8_t page[PAGE_BYTES];
        uint8_t stored[PAGE_BYTES];
        uint8_t decoded[PAGE_BYTES];
        uint32_t length;
        content_render((struct content){round, (enum texture)(round % TEXTURES)}, page);
        struct tag tag = codec_tag(&codec, page);
        const uint8_t *encoded = codec_encode(&codec, page, stored, &length);
        memmove(stored, encoded, length);
        cr_assert(codec_decode(&codec, stored, length, &tag, decoded));
        cr_assert_arr_eq(decoded, page, PAGE_BYTES);

        /* LZ4 has more than one way to say the same. */
        stored[seeded_below(&seeded, length)] ^= 1U << seeded_below(&seeded, 8);
        if (codec_decode(&codec, stored, length, &tag, decoded))
            cr_assert_arr_eq(decoded, page, PAGE_BYTES);
        else
            refusals++;
    }
    cr_assert_gt(refusals, PROPERTY_ROUNDS * 9 / 10);
    codec_destroy(&codec);
}

Test(codec, compression_follows_the_setting)
{
    struct codec codec;
    cr_assert_eq(codec_init(&codec, key, COMPRESS_OFF), 0);
    cr_assert_eq(encoded_length(&codec, (struct content){1, FLAT}), PAGE_BYTES);
    codec_destroy(&codec);

    cr_assert_eq(codec_init(&codec, key, COMPRESS_ON), 0);
    for (uint64_t seed = 1; seed < 100; seed++)
        cr_assert_eq(encoded_length(&codec, (struct content){seed, NOISE}), PAGE_BYTES);
    cr_assert_lt(encoded_length(&codec, (struct content){1, FLAT}), 64);
    codec_destroy(&codec);
}

Test(codec, auto_takes_up_compression_again_after_noise)
{
    struct codec codec;
    cr_assert_eq(codec_init(&codec, key, COMPRESS_AUTO), 0);
    for (uint64_t seed = 1; seed < 1000; seed++)
        encoded_length(&codec, (struct content){seed, NOISE});
    unsigned missed = 0;
    for (uint64_t seed = 1; seed < 1000; seed++)
        missed += encoded_length(&codec, (struct content){seed, FLAT}) == PAGE_BYTES;
    cr_assert_leq(missed, 32);
    codec_destroy(&codec);
}
