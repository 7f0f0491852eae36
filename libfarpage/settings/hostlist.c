#include "settings/hostlist.h"

#include "base/text.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

enum {
    MAX_DIGITS = 18, /* So that every number fits 64 bits. */
};

struct span {
    uint64_t first;
    uint64_t count;
    int width; /* That of the first number as written, which is how Slurm pads. */
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static const char *next_word(const char *word)
{
    return skip_blanks(word + strcspn(word, BLANKS));
}

/* Of `KEY=VALUE`, where Open MPI allows blanks around the sign. NULL for any other word. */
static const char *value_of(const char *word)
{
    size_t key = strspn(word, KEY_CHARACTERS);
    const char *sign = skip_blanks(word + key);
    return key > 0 && *sign == '=' ? skip_blanks(sign + 1) : NULL;
}

/* They are ignored, so none may hide a host or a port. */
static int check_attributes(const char *word, struct error *error)
{
    for (const char *value; *word; word = next_word(value)) {
        value = value_of(word);
        /* Hydra lists cores there, as in `binding=user:0,2`. */
        const char *separators = starts_with(word, "binding") ? ";=" : ";=,";
        if (!value || strcspn(value, separators) < strcspn(value, BLANKS))
            return error_set(error, -EINVAL,
                             "expected KEY=VALUE at '%.80s'; give each host a line of its own",
                             word);
        if (strncasecmp(word, "port", strlen("port")) == 0)
            return error_set(error, -EINVAL,
                             "'%.80s' could be the port of ssh or of the server; write HOST:PORT, "
                             "or leave it out",
                             word);
    }
    return 0;
}

static bool is_number(const char *word)
{
    size_t digits = strspn(word, DIGITS);
    return digits > 0 && digits == strcspn(word, BLANKS);
}

/* Grid Engine writes `HOST SLOTS QUEUE@HOST CORES`. Only the queue tells slots from a port. */
static int check_slot_count(const char *number, struct error *error)
{
    const char *queue = next_word(number);
    int digits = (int)strspn(number, DIGITS);
    if (memchr(queue, '@', strcspn(queue, BLANKS)))
        return 0;
    return error_set(error, -EINVAL,
                     "the %.*s could be a port or a count of slots; write HOST:%.*s or HOST "
                     "slots=%.*s",
                     digits, number, digits, number, digits, number);
}

int hostlist_cut_attributes(char *line, struct error *error)
{
    const char *cut = next_word(skip_blanks(line));
    /* A range may have blanks, as in `node[1, 3 - 5]`. */
    bool has_count = is_number(cut) && !strchr(cut, ']');
    while (!has_count && *cut && !value_of(cut))
        cut = next_word(cut);
    int status = has_count ? check_slot_count(cut, error) : check_attributes(cut, error);
    line[cut - line] = '\0';
    return status;
}

char *hostlist_take_item(char **list)
{
    char *item = *list;
    char *end = item;
    for (bool inside = false; *end && (inside || *end != ','); end++)
        inside = *end == '[' || (inside && *end != ']');
    *list = *end ? end + 1 : NULL;
    *end = '\0';
    return item;
}

/* The bracket that opens the next range, or the end of the text. */
static const char *find_range(const char *text)
{
    const char *open = strchrnul(text, '[');
    while (*open && open[strcspn(open, ":]")] == ':')
        open = strchrnul(open + 1, '[');
    return open;
}

/* Returns the number of digits, or 0 if there are none or too many. */
static int take_number(const char **text, uint64_t *number)
{
    *text = skip_blanks(*text);
    size_t digits = strspn(*text, DIGITS);
    *number = strtoull(*text, NULL, 10);
    *text = skip_blanks(*text + digits);
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

/* Advances `*text` from the '[' or ',' before `N` or `N-M` to the ',' or ']' after it. */
static int take_span(const char **text, struct span *span, struct error *error)
{
    ++*text;
    span->width = take_number(text, &span->first);
    uint64_t last = span->first;
    bool has_numbers = span->width > 0;
    if (**text == '-') {
        ++*text;
        has_numbers &= take_number(text, &last) > 0;
    }
    if (!has_numbers || (**text != ',' && **text != ']'))
        return error_set(error, -EINVAL,
                         "expected numbers of up to %d digits between [ and ], such as "
                         "node[1-3,7]",
                         MAX_DIGITS);
    if (last < span->first)
        return error_set(error, -EINVAL, "the range runs backward; write %0*" PRIu64 "-%0*" PRIu64,
                         span->width, last, span->width, span->first);
    span->count = last - span->first + 1;
    return 0;
}

/* Counts the numbers of the range at `*text`, and advances past it. */
static int measure_range(const char **text, uint64_t *count, struct error *error)
{
    for (*count = 0; **text != ']';) {
        struct span span = {0};
        int status = take_span(text, &span, error);
        if (status < 0)
            return status;
        if (__builtin_add_overflow(*count, span.count, count))
            *count = UINT64_MAX;
    }
    ++*text;
    return 0;
}

/* The total saturates. */
static int count_names(const char *item, uint64_t *total, struct error *error)
{
    for (*total = 1; *(item = find_range(item));) {
        uint64_t count;
        int status = measure_range(&item, &count, error);
        if (status < 0)
            return status;
        if (__builtin_mul_overflow(*total, count, total))
            *total = UINT64_MAX;
    }
    return 0;
}

/* The item has been counted, so it is well formed. No name is longer than its item. */
static void write_name(const char *item, uint64_t index, uint64_t total, char *name)
{
    struct error unused;
    for (const char *range; *(range = find_range(item));) {
        name = mempcpy(name, item, (size_t)(range - item));
        item = range;
        uint64_t count;
        measure_range(&item, &count, &unused);
        assert(count > 0 && total / count > 0);
        total /= count;
        uint64_t place = index / total % count;
        struct span span = {0};
        while (take_span(&range, &span, &unused) == 0 && place >= span.count)
            place -= span.count;
        name += sprintf(name, "%0*" PRIu64, span.width, span.first + place);
    }
    memcpy(name, item, strlen(item) + 1);
}

int hostlist_expand(const char *item, size_t most, hostlist_visitor *visit, void *context,
                    struct error *error)
{
    uint64_t total;
    int status = count_names(item, &total, error);
    if (status < 0)
        return status;
    if (total > most)
        return error_set(error, -E2BIG, "the range has too many hosts; name at most %zu", most);
    char *name = malloc(strlen(item) + 1);
    if (!name)
        return out_of_memory(error);
    for (uint64_t index = 0; status == 0 && index < total; index++) {
        write_name(item, index, total, name);
        status = visit(name, context, error);
    }
    free(name);
    return status;
}
