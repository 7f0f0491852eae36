#include "options/option.h"

#include "base/quantity.h"
#include "base/text.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define SPACES " \t\n\v\f\r"

/* In both, a word for true stands at an even index. */
static const char *const on_off[] = {"on", "off", NULL};
static const char *const truths[] = {"on", "off", "1", "0", "yes", "no", "true", "false", NULL};

int option_find_word(const char *const *words, const char *text)
{
    text += strspn(text, SPACES);
    for (int i = 0; words[i]; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(text, words[i], length) == 0 &&
            !text[length + strspn(text + length, SPACES)])
            return i;
    }
    return -ENOENT;
}

const char *option_join_words(const char *const *words, const char *separator, const char *last,
                              char text[OPTION_SYNTAX_BYTES])
{
    text[0] = '\0';
    for (size_t i = 0; words[i]; i++) {
        size_t length = strlen(text);
        const char *before = words[i + 1] ? separator : last;
        snprintf(text + length, OPTION_SYNTAX_BYTES - length, "%s%s", i ? before : "", words[i]);
    }
    return text;
}

const char *option_syntax(const struct option_spec *option, char text[OPTION_SYNTAX_BYTES])
{
    const char *const *words = option->type == OPTION_ON_OFF ? on_off : option->words;
    if (option->argument)
        return option->argument;
    return words ? option_join_words(words, "|", "|", text) : "";
}

static int parse_choice(const struct option_spec *option, const char *text, uint64_t *number,
                        struct error *error)
{
    char words[OPTION_SYNTAX_BYTES];
    int index = option_find_word(option->words, text);
    if (index < 0)
        return error_set(error, -EINVAL, "%s %s", option->is_list ? "choose from" : "expected",
                         option_join_words(option->words, ", ", " or ", words));
    *number = (uint64_t)index;
    return 0;
}

static int parse_number(const struct option_spec *option, const char *text, uint64_t *number,
                        struct error *error)
{
    uint64_t most = option->most ? option->most : UINT64_MAX;
    if (option->type == OPTION_CHOICE)
        return parse_choice(option, text, number, error);
    if (option->type == OPTION_COUNT)
        return count_parse(text, option->least, most, number, error);

    bool is_size = option->type == OPTION_SIZE;
    int status = (is_size ? size_parse : duration_parse)(text, number, error);
    if (status < 0 || (*number >= option->least && *number <= most))
        return status;
    if (option->advice)
        return error_set(error, -ERANGE, "%s", option->advice);

    char least[QUANTITY_TEXT_BYTES];
    char other[QUANTITY_TEXT_BYTES];
    typeof(size_format) *format = is_size ? size_format : duration_format;
    format(option->least, least);
    if (option->most)
        return error_set(error, -ERANGE, "give from %s to %s", least, format(most, other));
    return error_set(error, -ERANGE, "%s is too %s; give at least %s", format(*number, other),
                     is_size ? "little" : "short", least);
}

static int parse_list(const struct option_spec *option, const char *text, struct option_list *list,
                      struct error *error)
{
    for (list->count = 0; list->count < MAX_OPTION_ITEMS; text++) {
        char item[64];
        size_t length = strcspn(text, ",");
        if (length >= sizeof item)
            return error_set(error, -EINVAL, "an item is too long; put commas between them");
        snprintf(item, sizeof item, "%.*s", (int)length, text);
        int status = parse_number(option, item, &list->items[list->count++], error);
        text += length;
        if (status < 0 || !*text)
            return status;
    }
    return error_set(error, -E2BIG, "give at most %d items", MAX_OPTION_ITEMS);
}

static int parse_field(const struct option_spec *option, const char *text, void *field,
                       struct error *error)
{
    uint64_t value = 0;
    int status = 0;
    if (option->type == OPTION_CUSTOM)
        return option->parse(text, field, error);
    if (option->is_list)
        return parse_list(option, text, field, error);
    if (option->type == OPTION_SWITCH || option->type == OPTION_ON_OFF) {
        int index = option_find_word(option->type == OPTION_SWITCH ? truths : on_off, text);
        status = index < 0 ? error_set(error, -EINVAL, "expected on or off") : 0;
        value = index % 2 == 0;
    } else if (option->type == OPTION_TEXT) {
        value = (uintptr_t)text;
    } else {
        status = parse_number(option, text, &value, error);
    }
    /* The low bytes come first on x86-64, so this fills a field of any width. */
    assert(option->size > 0 && option->size <= sizeof value);
    if (status == 0)
        memcpy(field, &value, option->size);
    return status;
}

int option_apply(const struct option_spec *option, const char *source, const char *text,
                 void *target, struct error *error)
{
    int status = parse_field(option, text, (char *)target + option->offset, error);
    if (status == 0 && option->finish)
        status = option->finish(target, error);
    if (status < 0 &&
        !(starts_with(error->text, "--") && starts_with(error->text + 2, option->flag)))
        return error_set(error, status, "%s '%.200s': %s", source, text, error->text);
    return status;
}

const char *option_getenv(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value ? value : NULL;
}

bool option_table_knows(const struct option_spec *table, const char *assignment)
{
    for (; table->flag; table++)
        if (table->variable && starts_with(assignment, table->variable) &&
            assignment[strlen(table->variable)] == '=')
            return true;
    return false;
}
