#include "options/command.h"

#include "base/log.h"
#include "base/text.h"
#include "options/help.h"

#include <assert.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FLAGS = 48,
    OPERAND = 1, /* What getopt_long() returns for one, if the short flags begin with '-'. */
    FIRST_FLAG = 256,
};

struct parser {
    const struct command *command;
    void *target;
    struct {
        const struct option_spec *option;
        bool is_exported;
        const char *text; /* The last that was given. */
    } flags[MAX_FLAGS];
    int count;
    struct option long_flags[MAX_FLAGS + 2];
    char short_flags[sizeof "+:h" + 2 * (size_t)MAX_FLAGS];
};

static void add_flags(struct parser *parser, const struct option_spec *option, bool are_exported)
{
    for (; option && option->flag; option++) {
        int i = parser->count++;
        assert(i < MAX_FLAGS);
        parser->flags[i].option = option;
        parser->flags[i].is_exported = are_exported || option->type == OPTION_EXPORTED;
        /* `--switch=off` is there to overrule a variable. */
        int for_switch = option->variable ? optional_argument : no_argument;
        bool is_switch = option->type == OPTION_SWITCH;
        parser->long_flags[i] = (struct option){
            option->flag, is_switch ? for_switch : required_argument, NULL, FIRST_FLAG + i};
        if (option->short_flag)
            sprintf(strchr(parser->short_flags, '\0'), "%c%s", option->short_flag,
                    is_switch ? "" : ":");
    }
}

static int refuse(const struct command *command, const char *what, const char *word,
                  struct error *error)
{
    return error_set(error, -EINVAL, "%s '%.200s': see `%s --help`", what, word, command->name);
}

static int apply_as_flag(const struct option_spec *option, const char *text, void *target,
                         struct error *error)
{
    return option_apply(option, SHORT_TEXT("--%s", option->flag), text, target, error);
}

/* The index of the flag that getopt_long() found in `word`, or -ENOENT. */
static int find_flag(const struct parser *parser, int found, const char *word)
{
    for (int i = 0; i < parser->count; i++) {
        const struct option_spec *option = parser->flags[i].option;
        bool is_whole = strcspn(word, "=") == strlen("--") + strlen(option->flag);
        if (found == option->short_flag ||
            (found == FIRST_FLAG + i && (is_whole || !parser->command->is_exact)))
            return i;
    }
    return -ENOENT;
}

static bool is_ambiguous(const struct parser *parser, const char *word)
{
    int matches = 0;
    for (int i = 0; i < parser->count && starts_with(word, "--"); i++)
        matches += strncmp(parser->flags[i].option->flag, word + 2, strcspn(word + 2, "=")) == 0;
    return matches > 1;
}

static int take_flag(struct parser *parser, int found, const char *word, struct error *error)
{
    int i = find_flag(parser, found == ':' ? optopt : found, word);
    if (i < 0)
        return refuse(parser->command,
                      is_ambiguous(parser, word) ? "ambiguous flag" : "unknown flag", word, error);

    const struct option_spec *option = parser->flags[i].option;
    const char *text = optarg ? optarg : "on";
    /* An empty variable means "unset", but an empty flag is a script's mistake. */
    if (found == ':' || !*text) {
        char syntax[OPTION_SYNTAX_BYTES];
        error_set(error, 0, "give it as --%s %s", option->flag, option_syntax(option, syntax));
        return found == ':'
                   ? error_set(error, -EINVAL, "no value after '%s': %s", word, error->text)
                   : error_set(error, -EINVAL, "--%s '' needs a value: %s", option->flag,
                               option->advice ? option->advice : error->text);
    }
    parser->flags[i].text = text;
    return option->repeats ? apply_as_flag(option, text, parser->target, error) : 0;
}

static int take_operand(const struct parser *parser, const char *word, struct error *error)
{
    const struct command *command = parser->command;
    return command->operand ? command->operand(word, parser->target, error)
                            : refuse(command, "unexpected argument", word, error);
}

static int settle_flag(const struct parser *parser, int i, struct error *error)
{
    const struct option_spec *option = parser->flags[i].option;
    const char *given = parser->flags[i].text;
    const char *variable =
        option_getenv(option->variable) ? option->variable : option->shared_variable;
    const char *inherited = option_getenv(variable);
    if (parser->flags[i].is_exported)
        return given && setenv(option->variable, given, 1) != 0 ? out_of_memory(error) : 0;
    if (given && option->repeats)
        return 0;
    if (!given && inherited)
        return option_apply(option, variable, inherited, parser->target, error);
    const char *text = given ? given : option->default_value;
    return text ? apply_as_flag(option, text, parser->target, error) : 0;
}

static bool answer_help(const struct command *command, const char *word)
{
    if (strcmp(word, "--help=tsv") == 0)
        help_print_records(command, stdout);
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        help_print(command, stdout);
    else
        return false;
    return true;
}

int command_parse(const struct command *command, int argc, char **argv, void *target,
                  struct error *error)
{
    struct parser parser = {.command = command, .target = target};
    sprintf(parser.short_flags, "%c:h", command->no_program ? '+' : '-');
    add_flags(&parser, command->options, false);
    add_flags(&parser, command->exported, true);
    parser.long_flags[parser.count] = (struct option){"help", no_argument, NULL, 'h'};

    int status = 0;
    optind = 0;
    for (int next = 1; status == 0; next = optind) {
        int found = getopt_long(argc, argv, parser.short_flags, parser.long_flags, NULL);
        if (found < 0)
            break;
        if (answer_help(command, found == 'h' ? "--help" : argv[next]))
            return 0;
        status = found == OPERAND ? take_operand(&parser, optarg, error)
                                  : take_flag(&parser, found, argv[next], error);
    }
    while (status == 0 && !command->no_program && optind < argc)
        status = take_operand(&parser, argv[optind++], error);
    for (int i = 0; status == 0 && i < parser.count; i++)
        status = settle_flag(&parser, i, error);
    if (status == 0 && command->no_program && optind >= argc)
        return error_set(error, -EINVAL, "%s", command->no_program);
    return status < 0 ? status : optind;
}

int command_dispatch(const struct command *command, int argc, char **argv)
{
    const char *group = strchr(command->name, ' ');
    if (argc < 2) {
        help_print(command, stderr);
        return EXIT_FARPAGE;
    }
    if (answer_help(command, strcmp(argv[1], "help") == 0 ? "--help" : argv[1]))
        return EXIT_SUCCESS;
    if (!group && strcmp(argv[1], "--version") == 0) {
        printf("%s " FARPAGE_VERSION "\n", command->name);
        return EXIT_SUCCESS;
    }
    for (const struct subcommand *each = command->subcommands; each->name; each++)
        if (strcmp(argv[1], each->name) == 0)
            return each->run(argc - 1, argv + 1);
    log_line(LOG_ERROR, "unknown command '%s%s%s': see `%s --help`", group ? group + 1 : "",
             group ? " " : "", argv[1], command->name);
    return EXIT_FARPAGE;
}

int command_exit_status(int status, const struct error *error)
{
    if (status < 0 && error->text[0])
        log_line(LOG_ERROR, "%s", error->text);
    return status < 0 ? EXIT_FARPAGE : EXIT_SUCCESS;
}
