#include "../base/seeded.h"
#include "rig.h"
#include "store/encode/codec.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

static const struct page_keys keys = {"thirty-one bytes that are a key",
                                      "and as many that encrypt a page"};
static struct codec codec;

struct stored {
    uint8_t page[PAGE_BYTES];
    uint8_t bytes[PAGE_BYTES];
    uint32_t length;
    struct page_auth page_auth;
};

static void close_codec(void)
{
    codec_destroy(&codec);
}

TestSuite(codec, .fini = close_codec);

static void open_codec(enum compression compress, bool encrypt)
{
    struct error error;
    close_codec();
    cr_assert_eq(codec_init(&codec, &keys,
                            &(struct settings){.compress = compress, .encrypt = encrypt}, &error),
                 0, "%s", error.text);
}

static struct content any_content(uint64_t seed)
{
    return (struct content){seed, (enum texture)(seed % TEXTURES)};
}

static struct stored store(struct content content, uint64_t nonce)
{
    struct stored stored = {0};
    content_render(content, stored.page);
    struct draft draft = {.page = stored.page};
    codec_pack(&codec, &draft);
    stored.length = draft.length;
    stored.page_auth =
        (struct page_auth){codec_encode(&codec, &draft, nonce, stored.bytes), nonce, false};
    return stored;
}

/* Whether `bytes` pass for that page. If they do they must give it, and if not, nothing. */
static bool passes_for(const uint8_t *bytes, const struct stored *stored)
{
    uint8_t page[PAGE_BYTES] = {0};
    bool passes = codec_decode(&codec, bytes, stored->length, stored->page_auth, page);
    if (passes ? memcmp(page, stored->page, PAGE_BYTES) != 0 : codec.cipher && !page_is_zero(page))
        cr_assert_fail("wrong bytes were left in the page");
    return passes;
}

static void flip_a_bit(struct seeded *seeded, uint8_t *bytes, uint32_t length)
{
    bytes[seeded_below(seeded, length)] ^= 1U << seeded_below(seeded, 8);
}

static unsigned count_refusals_of_damage(void)
{
    struct seeded seeded = {{3, 3, 3}};
    unsigned refusals = 0;
    for (uint64_t round = 1; round <= PROPERTY_ROUNDS; round++) {
        struct stored stored = store(any_content(round), round);
        cr_assert(passes_for(stored.bytes, &stored));
        flip_a_bit(&seeded, stored.bytes, stored.length);
        refusals += !passes_for(stored.bytes, &stored);
    }
    return refusals;
}

Test(codec, a_damaged_page_is_refused_or_comes_back_right)
{
    open_codec(COMPRESS_ON, false);
    /* LZ4 has more than one way to say the same. */
    cr_assert_gt(count_refusals_of_damage(), PROPERTY_ROUNDS * 9 / 10);
}

Test(codec, any_flipped_bit_of_an_encrypted_page_is_refused)
{
    open_codec(COMPRESS_ON, true);
    cr_assert_eq(count_refusals_of_damage(), PROPERTY_ROUNDS);
}

Test(codec, another_page_or_an_older_version_is_refused)
{
    struct seeded seeded = {{4, 4, 4}};
    open_codec(COMPRESS_ON, true);
    for (uint64_t round = 1; round <= PROPERTY_ROUNDS; round++) {
        uint64_t nonce = seeded_below(&seeded, UINT64_MAX);
        uint64_t other_nonce = nonce ^ UINT64_C(1) << round % 64;
        struct stored page = store(any_content(round), nonce);
        struct stored other = store(any_content(round + TEXTURES), other_nonce);
        struct stored equal = store(any_content(round), other_nonce);
        cr_assert(!passes_for(other.bytes, &page) && !passes_for(page.bytes, &other));
        cr_assert_not(passes_for(equal.bytes, &page));
        cr_assert_neq(memcmp(equal.bytes, page.bytes, sizeof(uint64_t)), 0);
    }
}

Test(codec, only_an_unchanged_page_matches)
{
    struct seeded seeded = {{5, 5, 5}};
    for (int encrypt = 0; encrypt <= 1; encrypt++) {
        open_codec(COMPRESS_ON, encrypt);
        for (uint64_t round = 1; round <= PROPERTY_ROUNDS; round++) {
            struct stored stored = store(any_content(round), round);
            struct draft same = {.page = stored.page};
            struct draft changed = same;
            cr_assert(codec_matches(&codec, &same, stored.length, stored.page_auth));
            flip_a_bit(&seeded, stored.page, PAGE_BYTES);
            cr_assert_not(codec_matches(&codec, &changed, stored.length, stored.page_auth));
        }
    }
}

Test(codec, a_whole_page_is_standard_aes_256_gcm)
{
    open_codec(COMPRESS_OFF, true);
    struct stored stored = store(any_content(1), UINT64_C(0x0807060504030201));
    const uint8_t iv[12] = {1, 2, 3, 4, 5, 6, 7, 8};
    uint8_t page[PAGE_BYTES];
    int length;
    EVP_CIPHER_CTX *fresh = EVP_CIPHER_CTX_new();
    cr_assert(EVP_DecryptInit_ex2(fresh, EVP_aes_256_gcm(), keys.cipher, iv, NULL));
    cr_assert(EVP_DecryptUpdate(fresh, page, &length, stored.bytes, PAGE_BYTES));
    cr_assert(EVP_CIPHER_CTX_ctrl(fresh, EVP_CTRL_AEAD_SET_TAG, 16, stored.page_auth.tag.bytes));
    cr_assert_gt(EVP_DecryptFinal_ex(fresh, page, &length), 0);
    cr_assert_arr_eq(page, stored.page, PAGE_BYTES);
    EVP_CIPHER_CTX_free(fresh);
}

static _Thread_local unsigned allocations;

static void *counting_realloc(void *block, size_t bytes, const char *file, int line)
{
    (void)file, (void)line;
    allocations++;
    return realloc(block, bytes);
}

static void *counting_malloc(size_t bytes, const char *file, int line)
{
    return counting_realloc(NULL, bytes, file, line);
}

/* OpenSSL takes these only before its first use, which Criterion itself may make. */
__attribute__((constructor)) static void count_allocations(void)
{
    CRYPTO_set_mem_functions(counting_malloc, counting_realloc, NULL);
}

Test(codec, openssl_allocates_nothing_for_a_page)
{
    for (int encrypt = 0; encrypt <= 1; encrypt++) {
        open_codec(COMPRESS_ON, encrypt);
        cr_assert_gt(allocations, 0);
        allocations = 0;
        count_refusals_of_damage();
        cr_assert_eq(allocations, 0);
    }
}

Test(codec, compression_follows_the_setting)
{
    open_codec(COMPRESS_OFF, false);
    cr_assert_eq(store((struct content){1, FLAT}, 0).length, PAGE_BYTES);

    open_codec(COMPRESS_ON, false);
    for (uint64_t seed = 1; seed < 100; seed++)
        cr_assert_eq(store((struct content){seed, NOISE}, 0).length, PAGE_BYTES);
    cr_assert_lt(store((struct content){1, FLAT}, 0).length, 64);
}

Test(codec, auto_takes_up_compression_again_after_noise)
{
    open_codec(COMPRESS_AUTO, false);
    for (uint64_t seed = 1; seed < 1000; seed++)
        store((struct content){seed, NOISE}, 0);
    unsigned missed = 0;
    for (uint64_t seed = 1; seed < 1000; seed++)
        missed += store((struct content){seed, FLAT}, 0).length == PAGE_BYTES;
    cr_assert_leq(missed, 32);
}
