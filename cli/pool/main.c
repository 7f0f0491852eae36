/* The program that `farpage pool` runs. */

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "request.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN_TIMEOUT (100 * MILLISECOND)

enum flag {
    FLAG_HELP = 'h',
    FLAG_SERVERS = 256,
    FLAG_KEY_FILE,
    FLAG_TIMEOUT,
    FLAG_JSON,
    FLAG_CANCEL,
};

struct subcommand {
    const char *name;
    const char *summary;
    const char *help;
    struct option own_flag;
    bool takes_one_server;
    uint64_t default_timeout;
    int (*run)(const struct pool_request *request);
};

static const struct subcommand subcommands[] = {
    {
        .name = "status",
        .summary = "Show each server's room, jobs and health",
        .help = "usage: farpage pool status [FLAG]... [--servers LIST | SERVER...]\n\n"
                "Shows each server's room, jobs and health. LOST counts the jobs that have lost\n"
                "their connection and are in their grace.\n\n"
                "  --servers LIST\n"
                "        HOST[:PORT] with commas, or @FILE; default: FARPAGE_SERVERS\n"
                "  --key-file FILE\n"
                "        The pool's key; default: FARPAGE_KEY_FILE\n"
                "  --server-timeout DURATION\n"
                "        How long to wait for an answer; default: 2s\n"
                "  --json\n"
                "        Print JSON in place of the table\n\n"
                "The status is 0 if every server answered, 1 if not, and 125 for a bad argument\n"
                "or a wrong or missing key.\n",
        .own_flag = {"servers", required_argument, NULL, FLAG_SERVERS},
        .default_timeout = 2 * SECOND,
        .run = pool_status,
    },
    {
        .name = "drain",
        .summary = "Have jobs move their pages off a server",
        .help = "usage: farpage pool drain [FLAG]... SERVER\n\n"
                "Has running jobs move their pages off SERVER, and returns when it is empty and\n"
                "safe to switch off. From then on it lends nothing. If a job cannot leave, this\n"
                "says why and cancels the drain that it began. It waits for a job that is\n"
                "suspended or cut off, and says so. After Ctrl-C the drain goes on.\n\n"
                "  --cancel\n"
                "        End a drain, finished or not, so that the server lends again\n"
                "  --key-file FILE\n"
                "        The pool's key; default: FARPAGE_KEY_FILE\n"
                "  --server-timeout DURATION\n"
                "        How long to wait for an answer; default: 30s\n"
                "  --json\n"
                "        Print the outcome as JSON. Progress always goes to stderr.\n\n"
                "The status is 0 on success, 1 on failure, and 125 for a bad argument or a wrong\n"
                "or missing key.\n",
        .own_flag = {"cancel", no_argument, NULL, FLAG_CANCEL},
        .takes_one_server = true,
        .default_timeout = 30 * SECOND,
        .run = pool_drain,
    },
};

static void print_help(FILE *out)
{
    fputs("usage: farpage pool COMMAND [ARGUMENT]...\n\nLooks after memory servers.\n\n", out);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(out, "  %-10s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nEach command has --help.\n", out);
}

static int parse_timeout(const char *text, uint64_t *timeout, struct error *error)
{
    int status = duration_parse(text, timeout, error);
    if (status == 0 && *timeout < MIN_TIMEOUT)
        status = error_set(error, -ERANGE, "too short; give at least 100 ms");
    return status < 0 ? error_set(error, status, "--server-timeout '%.200s': %s", text, error->text)
                      : 0;
}

static int add_servers(const char *source, const char *text, struct address_list *servers,
                       struct error *error)
{
    char room[ADDRESS_LIST_TEXT_BYTES];
    int status = address_list_capture(&text, room, error);
    if (status < 0)
        return status;
    struct address_list more;
    status = address_list_parse(text, &more, error);
    if (status == 0 && servers->count + more.count > MAX_SERVERS)
        status = error_set(error, -E2BIG, "too many servers; name at most %d", MAX_SERVERS);
    if (status < 0)
        return error_set(error, status, "%s '%.200s': %s", source, text, error->text);
    for (size_t i = 0; i < more.count; i++)
        servers->items[servers->count++] = more.items[i];
    return 0;
}

static int settle_servers(const struct subcommand *command, struct address_list *servers,
                          struct error *error)
{
    if (command->takes_one_server && servers->count != 1)
        return error_set(error, -EINVAL, "name one server, as in `farpage pool %s node7`",
                         command->name);
    if (servers->count > 0)
        return 0;
    const char *inherited = getenv("FARPAGE_SERVERS");
    if (!inherited || !*inherited)
        return error_set(error, -EINVAL,
                         "no server is named: give --servers, or set FARPAGE_SERVERS");
    return add_servers("FARPAGE_SERVERS", inherited, servers, error);
}

/* Returns 1 if the user asked for help. */
static int read_arguments(const struct subcommand *command, int argc, char **argv,
                          struct pool_request *request, struct error *error)
{
    enum {
        NO_FLAG = 1 /* What the leading '-' below makes getopt_long() return for one. */
    };
    const struct option flags[] = {
        command->own_flag,
        {"key-file", required_argument, NULL, FLAG_KEY_FILE},
        {"server-timeout", required_argument, NULL, FLAG_TIMEOUT},
        {"json", no_argument, NULL, FLAG_JSON},
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };
    int status = 0;
    for (int flag, index = 1;
         status == 0 && (flag = getopt_long(argc, argv, "-:h", flags, NULL)) >= 0; index = optind) {
        switch (flag) {
        case FLAG_HELP:
            return 1;
        case NO_FLAG:
        case FLAG_SERVERS:
            status = add_servers(flag == NO_FLAG ? "argument" : "--servers", optarg,
                                 &request->servers, error);
            break;
        case FLAG_KEY_FILE:
            request->key_file = optarg;
            break;
        case FLAG_TIMEOUT:
            status = parse_timeout(optarg, &request->timeout, error);
            break;
        case FLAG_JSON:
            request->json = true;
            break;
        case FLAG_CANCEL:
            request->cancel = true;
            break;
        default:
            return error_set(error, -EINVAL, "%s '%.200s': see `farpage pool %s --help`",
                             flag == ':' ? "no value after" : "unknown flag", argv[index],
                             command->name);
        }
    }
    for (; status == 0 && optind < argc; optind++)
        status = add_servers("argument", argv[optind], &request->servers, error);
    return status < 0 ? status : settle_servers(command, &request->servers, error);
}

static int run_subcommand(const struct subcommand *command, int argc, char **argv)
{
    const char *inherited = getenv("FARPAGE_KEY_FILE");
    struct pool_request request = {.key_file = inherited && *inherited ? inherited : NULL,
                                   .timeout = command->default_timeout};
    struct pool_key key;
    struct error error;
    int status = read_arguments(command, argc, argv, &request, &error);
    if (status == 0 && request.key_file) {
        status = pool_key_load(request.key_file, &key, &error);
        request.key = &key;
    }
    if (status < 0) {
        log_line(LOG_ERROR, "%s", error.text);
        return EXIT_FARPAGE;
    }
    if (status == 0)
        return command->run(&request);
    fputs(command->help, stdout);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_FARPAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return run_subcommand(&subcommands[i], argc - 1, argv + 1);
    log_line(LOG_ERROR, "unknown command 'pool %s': see `farpage pool --help`", argv[1]);
    return EXIT_FARPAGE;
}
