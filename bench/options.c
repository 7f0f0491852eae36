#include "options.h"

#include "base/log.h"
#include "base/quantity.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_FLAG = 256
};

static void print_words(FILE *out, const char *const *words)
{
    for (size_t i = 0; words[i]; i++)
        fprintf(out, "%s%s", i > 0 ? ", " : "", words[i]);
}

static void print_help(const struct usage *usage)
{
    printf("usage: farpage-bench %s\n\n%s\n\n", usage->synopsis, usage->description);
    for (size_t i = 0; i < usage->flag_count; i++) {
        const struct flag *flag = &usage->flags[i];
        printf("  --%s%s%s\n      %s", flag->name, flag->argument ? " " : "",
               flag->argument ? flag->argument : "", flag->help);
        if (flag->words) {
            fputs(": ", stdout);
            print_words(stdout, flag->words);
        }
        if (flag->default_value)
            printf("\n      Default: %s", flag->default_value);
        putchar('\n');
    }
}

static int parse_word(const char *const *words, const char *text, uint64_t *index,
                      struct error *error)
{
    for (*index = 0; words[*index]; ++*index)
        if (strcmp(words[*index], text) == 0)
            return 0;
    char choices[256] = "";
    FILE *out = fmemopen(choices, sizeof choices - 1, "w");
    if (out) {
        print_words(out, words);
        fclose(out);
    }
    return error_set(error, -EINVAL, "choose from %s", choices);
}

static int parse_number(const struct flag *flag, const char *text, uint64_t *number,
                        struct error *error)
{
    if (flag->words)
        return parse_word(flag->words, text, number, error);
    if (!flag->parse)
        return count_parse(text, flag->least, flag->most, number, error);
    int status = flag->parse(text, number, error);
    if (status < 0 || (*number >= flag->least && *number <= flag->most))
        return status;

    char least[QUANTITY_TEXT_BYTES];
    char most[QUANTITY_TEXT_BYTES];
    typeof(size_format) *format = flag->parse == size_parse ? size_format : duration_format;
    return error_set(error, -ERANGE, "give from %s to %s", format(flag->least, least),
                     format(flag->most, most));
}

static int parse_list(const struct flag *flag, const char *text, struct error *error)
{
    struct number_list *list = flag->list;
    for (list->count = 0; list->count < MAX_LIST_ITEMS; text++) {
        char item[64];
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        if (length >= sizeof item)
            return error_set(error, -EINVAL, "an item is too long; put commas between them");
        snprintf(item, sizeof item, "%.*s", (int)length, text);
        int status = parse_number(flag, item, &list->items[list->count++], error);
        text += length;
        if (status < 0 || !*text)
            return status;
    }
    return error_set(error, -E2BIG, "give at most %d items", MAX_LIST_ITEMS);
}

static int apply(const struct flag *flag, const char *value, struct error *error)
{
    struct error cause;
    int status = 0;
    if (flag->on)
        *flag->on = true;
    else if (!value || !*value)
        status = error_set(&cause, -EINVAL, "give it as --%s %s", flag->name, flag->argument);
    else if (flag->text)
        *flag->text = value;
    else if (flag->list)
        status = parse_list(flag, value, &cause);
    else
        status = parse_number(flag, value, flag->number, &cause);
    if (status < 0)
        return error_set(error, status, "--%s '%s': %s", flag->name, value ? value : "",
                         cause.text);
    return 0;
}

int options_parse(const struct usage *usage, int argc, char **argv, struct error *error)
{
    struct option options[usage->flag_count + 2];
    for (size_t i = 0; i < usage->flag_count; i++) {
        const struct flag *flag = &usage->flags[i];
        options[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                     NULL, FIRST_FLAG + (int)i};
        if (flag->default_value && apply(flag, flag->default_value, error) < 0)
            return -EINVAL;
    }
    options[usage->flag_count] = (struct option){"help", no_argument, NULL, 'h'};
    options[usage->flag_count + 1] = (struct option){0};

    for (int option, index = 1; (option = getopt_long(argc, argv, "+:h", options, NULL)) >= 0;
         index = optind) {
        if (option == 'h') {
            print_help(usage);
            exit(EXIT_SUCCESS);
        }
        if (option == '?')
            return error_set(error, -EINVAL, "unknown flag '%s': see `farpage-bench %s --help`",
                             argv[index], argv[0]);
        const struct flag *flag = &usage->flags[(option == ':' ? optopt : option) - FIRST_FLAG];
        if (apply(flag, option == ':' ? NULL : optarg, error) < 0)
            return -EINVAL;
    }
    if (usage->takes_command && optind == argc)
        return error_set(error, -EINVAL, "no command to measure: name it last, after --");
    if (!usage->takes_command && optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s': see `farpage-bench %s --help`",
                         argv[optind], argv[0]);
    return optind;
}

int exit_status(int status, const struct error *error)
{
    if (status < 0 && error->text[0])
        log_line(LOG_ERROR, "%s", error->text);
    return status < 0 ? EXIT_FARPAGE : EXIT_SUCCESS;
}
