#include "base/quantity.h"

#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

enum {
    MAX_SPELLINGS = 6
};

struct unit {
    uint64_t scale;
    const char *spellings[MAX_SPELLINGS]; /* The first is the one that gets printed. */
};

/* Both tables ascend, and end with a scale of 0. */
static const struct unit size_units[] = {
    {1, {"B", "", "byte", "bytes"}},
    {KIB, {"KiB", "K", "KB", "Ki"}},
    {MIB, {"MiB", "M", "MB", "Mi"}},
    {GIB, {"GiB", "G", "GB", "Gi"}},
    {KIB * GIB, {"TiB", "T", "TB", "Ti"}},
    {MIB * GIB, {"PiB", "P", "PB", "Pi"}},
    {0},
};

static const struct unit duration_units[] = {
    {1, {"ns"}},
    {MICROSECOND, {"us"}},
    {MILLISECOND, {"ms", "msec"}},
    {SECOND, {"s", "", "sec", "secs", "second", "seconds"}},
    {MINUTE, {"min", "m", "mins", "minute", "minutes"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {24 * HOUR, {"d", "day", "days"}},
    {0},
};

/* A number with its unit, such as `1.5 GiB`. */
struct term {
    uint64_t value;
    uint64_t scale;
    bool has_fraction;
    bool has_unit;
};

static const char *skip_spaces(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static size_t count_digits(const char *at)
{
    return strspn(at, "0123456789");
}

static int scale_whole(const char *digits, size_t count, uint64_t scale, uint64_t *value)
{
    uint64_t whole = 0;
    for (size_t i = 0; i < count; i++) {
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digits[i] - '0', &whole))
            return -ERANGE;
    }
    return __builtin_mul_overflow(whole, scale, value) ? -ERANGE : 0;
}

/* In integers, from the last digit: exact at any length, and independent of the locale. */
static uint64_t scale_fraction(const char *digits, size_t count, uint64_t scale)
{
    uint64_t value = 0;
    while (count--)
        value = (value + (uint64_t)(digits[count] - '0') * scale) / 10;
    return value;
}

/* Returns 0 for a name that is no unit's. */
static uint64_t find_scale(const struct unit *units, const char *name, size_t length)
{
    for (; units->scale; units++) {
        for (size_t i = 0; i < MAX_SPELLINGS && units->spellings[i]; i++) {
            const char *spelling = units->spellings[i];
            if (strlen(spelling) == length && strncasecmp(spelling, name, length) == 0)
                return units->scale;
        }
    }
    return 0;
}

/* Advances `*text` over the term and the spaces around it. */
static int read_term(const char **text, const struct unit *units, struct term *term)
{
    const char *whole = skip_spaces(*text);
    size_t whole_digits = count_digits(whole);
    const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');
    size_t fraction_digits = count_digits(fraction);
    const char *name = skip_spaces(fraction + fraction_digits);
    size_t name_length = 0;
    while (isalpha((unsigned char)name[name_length]))
        name_length++;

    *text = skip_spaces(name + name_length);
    *term = (struct term){
        .scale = find_scale(units, name, name_length),
        .has_fraction = fraction_digits > 0,
        .has_unit = name_length > 0,
    };
    if (whole_digits + fraction_digits == 0 || !term->scale)
        return -EINVAL;

    uint64_t part = scale_fraction(fraction, fraction_digits, term->scale);
    if (scale_whole(whole, whole_digits, term->scale, &term->value) < 0 ||
        __builtin_add_overflow(term->value, part, &term->value))
        return -ERANGE;
    return 0;
}

/* `1,500M` means different things in different countries, so a comma is never guessed at. */
static const char *comma_advice(const char *text)
{
    return strchr(text, ',') ? ", with a point for decimals and no comma" : "";
}

int size_parse(const char *text, uint64_t *bytes, struct error *error)
{
    const char *rest = text;
    struct term term;
    int status = read_term(&rest, size_units, &term);
    if (status == -ERANGE)
        return error_set(error, status, "too large; expected a size below 16384P");
    if (status < 0 || *rest || (term.has_fraction && term.scale == 1))
        return error_set(error, -EINVAL, "expected a size such as 512M or 1.5G%s",
                         comma_advice(text));
    *bytes = term.value;
    return 0;
}

int duration_parse(const char *text, uint64_t *nanoseconds, struct error *error)
{
    const char *rest = text;
    uint64_t total = 0;
    uint64_t previous_scale = UINT64_MAX;
    do {
        bool is_first = rest == text;
        struct term term;
        int status = read_term(&rest, duration_units, &term);
        if (status == -ERANGE || __builtin_add_overflow(total, term.value, &total))
            return error_set(error, -ERANGE, "too long; expected a duration below 500 years");

        /* `1m30s` is a sum of falling units. Only a number that stands alone may lack one. */
        bool stands_alone = is_first && !*rest;
        if (status < 0 || term.scale >= previous_scale || (!term.has_unit && !stands_alone))
            return error_set(error, -EINVAL, "expected a duration such as 30s, 500ms or 2min%s",
                             comma_advice(text));
        previous_scale = term.scale;
    } while (*rest);
    *nanoseconds = total;
    return 0;
}

int count_parse(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                struct error *error)
{
    const char *digits = skip_spaces(text);
    size_t length = count_digits(digits);
    uint64_t value = 0;
    int status = 0;
    if (length == 0 || *skip_spaces(digits + length))
        status = -EINVAL;
    else if (scale_whole(digits, length, 1, &value) < 0 || value < least || value > most)
        status = -ERANGE;
    if (status < 0)
        return error_set(error, status, "expected a whole number from %" PRIu64 " to %" PRIu64,
                         least, most);
    *count = value;
    return 0;
}

static uint64_t rounded_tenths(uint64_t value, uint64_t scale)
{
    return value / scale * 10 + (value % scale * 10 + scale / 2) / scale;
}

static const char *format(uint64_t value, const struct unit *unit, char text[QUANTITY_TEXT_BYTES])
{
    /* Compared after rounding, so that a byte short of 1 GiB is not "1024 MiB". */
    while (unit[1].scale && (value >= unit[1].scale || rounded_tenths(value, unit->scale) >=
                                                           unit[1].scale / unit->scale * 10))
        unit++;

    uint64_t tenths = rounded_tenths(value, unit->scale);
    if (tenths % 10)
        snprintf(text, QUANTITY_TEXT_BYTES, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
                 unit->spellings[0]);
    else
        snprintf(text, QUANTITY_TEXT_BYTES, "%" PRIu64 " %s", tenths / 10, unit->spellings[0]);
    return text;
}

const char *size_format(uint64_t bytes, char text[QUANTITY_TEXT_BYTES])
{
    return format(bytes, size_units, text);
}

const char *duration_format(uint64_t nanoseconds, char text[QUANTITY_TEXT_BYTES])
{
    return format(nanoseconds, duration_units, text);
}
