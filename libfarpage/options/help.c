#include "options/help.h"

#include <string.h>

/* The texts that describe an option, any of which may be empty. */
struct entry {
    char short_flag[sizeof "-m"];
    char syntax[OPTION_SYNTAX_BYTES];
    char values[OPTION_SYNTAX_BYTES];
    char help[2 * OPTION_SYNTAX_BYTES];
    char fallback[OPTION_SYNTAX_BYTES];
};

static struct entry describe(const struct option_spec *option)
{
    struct entry entry = {.short_flag = {option->short_flag ? '-' : '\0', option->short_flag}};
    char words[OPTION_SYNTAX_BYTES];
    snprintf(entry.syntax, sizeof entry.syntax, "%s", option_syntax(option, words));
    if (option->words && option->argument) {
        option_join_words(option->words, "|", "|", entry.values);
        snprintf(entry.help, sizeof entry.help, "%s: %s", option->help,
                 option_join_words(option->words, ", ", ", ", words));
    } else {
        memcpy(entry.values, entry.syntax, sizeof entry.values);
        snprintf(entry.help, sizeof entry.help, "%s", option->help);
    }
    const char *fallback = option->default_value ? option->default_value : option->default_help;
    snprintf(entry.fallback, sizeof entry.fallback, "%s%s%s%s",
             option->variable ? option->variable : "", option->variable && fallback ? "; " : "",
             fallback ? "default: " : "", fallback ? fallback : "");
    return entry;
}

static void print_options(const struct command *command, const struct option_spec *option,
                          bool as_records, FILE *out)
{
    for (; option && option->flag; option++) {
        if (command->unlisted && option_find_word(command->unlisted, option->flag) >= 0)
            continue;
        struct entry entry = describe(option);
        if (as_records) {
            fprintf(out, "flag\t--%s\t%s\t%s\t%s\t%s\t%s\n", option->flag, entry.short_flag,
                    entry.syntax, entry.values, entry.help, entry.fallback);
            continue;
        }
        fprintf(out, "  %s%s--%s%s%s\n        %s\n", entry.short_flag,
                option->short_flag ? ", " : "", option->flag, entry.syntax[0] ? " " : "",
                entry.syntax, entry.help);
        if (entry.fallback[0])
            fprintf(out, "        %s\n", entry.fallback);
    }
}

static void print_lists(const struct command *command, bool as_records, FILE *out)
{
    for (const struct subcommand *each = command->subcommands; each && each->name; each++)
        if (each->help)
            fprintf(out, as_records ? "command\t%s\t%s\n" : "  %-10s %s\n", each->name, each->help);
    print_options(command, command->options, as_records, out);
    print_options(command, command->exported, as_records, out);
}

void help_print(const struct command *command, FILE *out)
{
    fprintf(out, "usage: %s %s\n\n%s\n", command->name, command->synopsis, command->description);
    if (command->subcommands || command->options || command->exported)
        fputc('\n', out);
    print_lists(command, false, out);
    if (command->epilogue)
        fprintf(out, "\n%s\n", command->epilogue);
    if (command->subcommands)
        fputs("\nEach command has --help.\n", out);
}

static void print_text_records(const char *text, FILE *out)
{
    while (text && *text) {
        int length = (int)strcspn(text, "\n");
        fprintf(out, "text\t%.*s\n", length, text);
        text += length + (text[length] == '\n');
    }
    fputs("text\t\n", out);
}

void help_print_records(const struct command *command, FILE *out)
{
    const char *last_word = strrchr(command->synopsis, ' ');
    fprintf(out, "usage\t%s %s\n", command->name, command->synopsis);
    print_text_records(command->description, out);
    print_lists(command, true, out);
    print_text_records(command->epilogue, out);
    if (command->no_program)
        fputs("operands\tprogram\n", out);
    else if (strcmp(last_word ? last_word + 1 : command->synopsis, "FILE") == 0)
        fputs("operands\tfiles\n", out);
}
