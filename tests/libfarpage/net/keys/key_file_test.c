#include "job.h"

#include "net/wire/pool_key.h"
#include "scratch.h"
#include "seeded.h"

#include <errno.h>
#include <stdio.h>

#define FIRST_HALF "000102030405060708090a0b0c0d0e0f"
#define DIGITS FIRST_HALF "101112131415161718191A1B1C1D1E1F"

static struct pool_key key;
static struct error error;

TestSuite(key_file, .init = scratch_enter, .fini = scratch_leave);

static void expect_key(const char *text)
{
    memset(&key, 0xff, sizeof key);
    cr_assert_eq(pool_key_parse(text, strlen(text), &key, &error), 0, "%s: %s", text, error.text);
    for (size_t i = 0; i < POOL_KEY_BYTES; i++)
        cr_assert_eq(key.bytes[i], i);
}

static void expect_refusal(const char *text, const char *words)
{
    cr_assert_lt(pool_key_parse(text, strlen(text), &key, &error), 0, "%s", text);
    assert_contains(error.text, words);
    cr_assert_null(strstr(error.text, "0a0b0c"), "the key is quoted: %s", error.text);
}

Test(key_file, it_is_read_as_editors_and_mail_leave_it)
{
    expect_key("farpage-key 1 " DIGITS);
    expect_key("\xef\xbb\xbf# rack 1\r\n\r\n  farpage-key\t1  " DIGITS " # since May\r\n\r\n");
    expect_key("# rack 1\rfarpage-key 1\n" DIGITS "#");
}

Test(key_file, each_fault_is_named_without_quoting_the_key)
{
    expect_refusal("", "not a farpage key file");
    expect_refusal(DIGITS, "not a farpage key file");
    expect_refusal("farpage-key " DIGITS, "not a farpage key file");
    expect_refusal("# farpage-key 1 " DIGITS, "not a farpage key file");
    expect_refusal("farpage-key 12 of another shape", "has version 12");
    expect_refusal("farpage-key 1", "damaged");
    expect_refusal("farpage-key 1 " FIRST_HALF, "damaged");
    expect_refusal("farpage-key 1 " DIGITS "0", "damaged");
    expect_refusal("farpage-key 1 " FIRST_HALF "0x1112131415161718191a1b1c1d1e1f", "damaged");
    expect_refusal("farpage-key 1 " DIGITS "\nfarpage-key 1 " DIGITS, "more in it than one key");
}

Test(key_file, utf16_is_named)
{
    static const uint16_t text[] = u"\ufefffarpage-key 1 " DIGITS "\r\n";
    cr_assert_eq(pool_key_parse((const char *)text, sizeof text - 2, &key, &error), -EINVAL);
    assert_contains(error.text, "UTF-16 or binary; save it as UTF-8");
}

Test(key_file, random_keys_survive_random_layouts_and_no_cut_does)
{
    static const char *const gaps[] = {" ", "\t", "\n", "\r\n", " # note\n", "#\r\n\r\n  "};
    struct seeded seeded = {{6, 1, 2}};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        char text[256];
        struct pool_key written;
        const char *gap = SEEDED_PICK(&seeded, gaps);
        int length = sprintf(text, "%sfarpage-key%s1%s", gap, SEEDED_PICK(&seeded, gaps), gap);
        for (size_t i = 0; i < POOL_KEY_BYTES; i++) {
            written.bytes[i] = (uint8_t)seeded_below(&seeded, 256);
            length += sprintf(text + length, "%02x", written.bytes[i]);
        }
        cr_assert_eq(pool_key_parse(text, (size_t)length, &key, &error), 0);
        cr_assert_eq(memcmp(&key, &written, sizeof key), 0);
        cr_assert_lt(pool_key_parse(text, seeded_below(&seeded, (size_t)length), &key, &error), 0);
    }
}

Test(key_file, what_is_no_key_file_is_refused_at_once)
{
    cr_assert_eq(pool_key_load("/dev/zero", &key, &error), -EFBIG);
    cr_assert_eq(pool_key_load(".", &key, &error), -EISDIR);
    cr_assert_eq(pool_key_load("absent", &key, &error), -ENOENT);
    assert_contains(error.text, "--key-file 'absent'");
}
