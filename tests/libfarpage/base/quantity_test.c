#include "base/quantity.h"
#include "base/units.h"
#include "seeded.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef int parser(const char *text, uint64_t *value, struct error *error);

static uint64_t parsed(parser *parse, const char *text)
{
    struct error error;
    uint64_t value = 0;
    int status = parse(text, &value, &error);
    cr_assert_eq(status, 0, "'%s': %s", text, error.text);
    return value;
}

static void expect_refusal(parser *parse, const char *text, int code, const char *advice)
{
    struct error error = {""};
    uint64_t value = 7;
    cr_expect_eq(parse(text, &value, &error), code, "'%s'", text);
    cr_expect_not_null(strstr(error.text, advice), "'%s': %s", text, error.text);
    cr_expect_eq(value, 7, "'%s' changed the result", text);
}

Test(size, takes_the_spellings_people_use)
{
    const char *spellings[] = {"512M", "512m",    "512MB",   "512MiB",    "512Mi",        "0.5G",
                               ".5g",  "0.5 GiB", "524288K", "536870912", " \t512 mb\r\n"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        cr_expect_eq(parsed(size_parse, spellings[i]), 512 * MIB, "'%s'", spellings[i]);
}

Test(size, refuses_what_is_no_size)
{
    const char *texts[] = {"",    " ",   "M",    ".",   "-1G",    "+1G",  "1X", "1GG",
                           "1e9", "1.5", "0x10", "50%", "1.2.3G", "1G 2", "nan"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect_refusal(size_parse, texts[i], -EINVAL, "such as 512M");
    expect_refusal(size_parse, "1,5G", -EINVAL, "no comma");
}

Test(size, never_wraps_around)
{
    cr_expect_eq(parsed(size_parse, "18446744073709551615"), UINT64_MAX);
    expect_refusal(size_parse, "18446744073709551616", -ERANGE, "too large");
    expect_refusal(size_parse, "16384P", -ERANGE, "too large");
}

Test(size, any_number_in_any_spelling_is_exact)
{
    const char *spaces[] = {"", " ", "\t", "  "};
    const char *endings[] = {"", "B", "b", "iB", "ib", "i"};
    struct seeded seeded = {{1}};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t thousandths = seeded_below(&seeded, 10000000);
        uint64_t power = seeded_below(&seeded, 4);
        const char *letters = seeded_below(&seeded, 2) ? "KMGT" : "kmgt";
        const char *space = SEEDED_PICK(&seeded, spaces);
        char text[64];
        snprintf(text, sizeof text, "%s%" PRIu64 ".%03" PRIu64 "%s%c%s%s", space,
                 thousandths / 1000, thousandths % 1000, space, letters[power],
                 SEEDED_PICK(&seeded, endings), space);
        cr_assert_eq(parsed(size_parse, text), thousandths * (KIB << (10 * power)) / 1000, "'%s'",
                     text);
    }
}

Test(size, is_printed_for_people)
{
    char text[QUANTITY_TEXT_BYTES];
    cr_expect_str_eq(size_format(0, text), "0 B");
    cr_expect_str_eq(size_format(1536 * MIB, text), "1.5 GiB");
    cr_expect_str_eq(size_format(GIB - 1, text), "1 GiB");
}

Test(quantity, what_is_printed_parses_back_to_within_rounding)
{
    struct seeded seeded = {{2}};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t value = seeded_below(&seeded, UINT64_C(2) << seeded_below(&seeded, 60));
        char text[QUANTITY_TEXT_BYTES];
        uint64_t size = parsed(size_parse, size_format(value, text));
        cr_assert_leq(max_u64(size, value) - min_u64(size, value), value / 19, "%s", text);
        uint64_t time = parsed(duration_parse, duration_format(value, text));
        cr_assert_leq(max_u64(time, value) - min_u64(time, value), value / 19, "%s", text);
    }
}

Test(duration, takes_the_spellings_people_use)
{
    const char *spellings[] = {"90",     "90s",   " 90 S ",     "90 seconds", "90000ms",
                               "1.5min", "1m30s", "1 min 30 s", "0.025h"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        cr_expect_eq(parsed(duration_parse, spellings[i]), 90 * SECOND, "'%s'", spellings[i]);
}

Test(duration, refuses_what_is_no_duration)
{
    const char *texts[] = {"", "s", "-1s", "soon", "1m30", "30s1m", "1s1s", "1:30", "5G"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect_refusal(duration_parse, texts[i], -EINVAL, "such as 30s");
    expect_refusal(duration_parse, "999999999d", -ERANGE, "too long");
}

Test(duration, falling_units_add_up)
{
    struct seeded seeded = {{3}};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t ms = seeded_below(&seeded, 1000000000);
        char text[96];
        snprintf(text, sizeof text, "%" PRIu64 "h%" PRIu64 "m %" PRIu64 "s%" PRIu64 "ms",
                 ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, ms % 1000);
        cr_assert_eq(parsed(duration_parse, text), ms * MILLISECOND, "'%s'", text);
    }
}

static int parse_two_to_nine(const char *text, uint64_t *count, struct error *error)
{
    return count_parse(text, 2, 9, count, error);
}

Test(count, keeps_to_its_range)
{
    cr_expect_eq(parsed(parse_two_to_nine, "2"), 2);
    cr_expect_eq(parsed(parse_two_to_nine, " 09 "), 9);
    expect_refusal(parse_two_to_nine, "1", -ERANGE, "from 2 to 9");
    expect_refusal(parse_two_to_nine, "10", -ERANGE, "from 2 to 9");
    expect_refusal(parse_two_to_nine, "18446744073709551619", -ERANGE, "from 2 to 9");
    expect_refusal(parse_two_to_nine, "2.5", -EINVAL, "whole number");
    expect_refusal(parse_two_to_nine, "-3", -EINVAL, "whole number");
}
