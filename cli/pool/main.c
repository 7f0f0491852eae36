/* The program that `farpage pool` runs. */

#include "options/command.h"
#include "request.h"
#include "settings/settings.h"

#include <string.h>

static int add_servers(const char *text, void *field, struct error *error)
{
    struct address_list *servers = field;
    char room[ADDRESS_LIST_TEXT_BYTES];
    int status = address_list_capture(&text, room, error);
    if (status < 0)
        return status;
    struct address_list more;
    status = address_list_parse(text, &more, error);
    if (status == 0 && servers->count + more.count > MAX_SERVERS)
        status = error_set(error, -E2BIG, "too many servers; name at most %d", MAX_SERVERS);
    if (status < 0)
        return status;
    for (size_t i = 0; i < more.count; i++)
        servers->items[servers->count++] = more.items[i];
    return 0;
}

static const struct option_spec servers_operand = {"servers", .parse = add_servers,
                                                   INTO(pool_request, servers)};

static int take_server(const char *text, void *request, struct error *error)
{
    return option_apply(&servers_operand, "argument", text, request, error);
}

// clang-format off
#define CONNECTION_OPTIONS(default_timeout)                                                        \
    {"key-file", "FILE", "The pool's key", .default_help = "none", .variable = "FARPAGE_KEY_FILE", \
     .type = OPTION_TEXT, INTO(pool_request, key_file)},                                           \
    {"server-timeout", "DURATION", "How long to wait for an answer", default_timeout,              \
     .type = OPTION_DURATION, INTO(pool_request, timeout), .least = MIN_SERVER_TIMEOUT}
// clang-format on

static const struct option_spec status_options[] = {
    {"servers", "LIST", "HOST[:PORT] with commas, or @FILE", .default_help = SERVERS_VARIABLE,
     .repeats = true, .parse = add_servers, INTO(pool_request, servers)},
    CONNECTION_OPTIONS("2s"),
    {"json", NULL, "Print JSON in place of the table", .type = OPTION_SWITCH,
     INTO(pool_request, json)},
    {0},
};

static const struct command status_command = {
    .name = "farpage pool status",
    .synopsis = "[FLAG]... [--servers LIST | SERVER...]",
    .description =
        "Shows each server's room, jobs and health. LOST counts the jobs that have lost\n"
        "their connection and are in their grace.",
    .epilogue = "The status is 0 if every server answered, 1 if not, and 125 for a bad argument\n"
                "or a wrong or missing key.",
    .options = status_options,
    .operand = take_server,
};

static const struct option_spec drain_options[] = {
    {"cancel", NULL, "End a drain, finished or not, so that the server lends again",
     .type = OPTION_SWITCH, INTO(pool_request, cancel)},
    CONNECTION_OPTIONS("30s"),
    {"json", NULL, "Print the outcome as JSON. Progress always goes to stderr.",
     .type = OPTION_SWITCH, INTO(pool_request, json)},
    {0},
};

static const struct command drain_command = {
    .name = "farpage pool drain",
    .synopsis = "[FLAG]... SERVER",
    .description =
        "Has running jobs move their pages off SERVER, and returns when it is empty and\n"
        "safe to switch off. From then on it lends nothing. If a job cannot leave, this\n"
        "says why and cancels the drain that it began. It waits for a job that is\n"
        "suspended or cut off, and says so. After Ctrl-C the drain goes on.",
    .epilogue = "The status is 0 on success, 1 on failure, and 125 for a bad argument or a wrong\n"
                "or missing key.",
    .options = drain_options,
    .operand = take_server,
};

static int settle_servers(const struct command *command, struct pool_request *request,
                          struct error *error)
{
    if (command == &drain_command && request->servers.count != 1)
        return error_set(error, -EINVAL, "name one server, as in `%s node7`", command->name);
    if (request->servers.count > 0)
        return 0;
    const char *inherited = option_getenv(SERVERS_VARIABLE);
    if (!inherited)
        return error_set(error, -EINVAL,
                         "no server is named: give --servers, or set " SERVERS_VARIABLE);
    return option_apply(&servers_operand, SERVERS_VARIABLE, inherited, request, error);
}

static int run(int argc, char **argv)
{
    bool drains = strcmp(argv[0], "drain") == 0;
    const struct command *command = drains ? &drain_command : &status_command;
    struct pool_request request = {0};
    struct pool_key key;
    struct error error;
    int status = command_parse(command, argc, argv, &request, &error);
    if (status <= 0)
        return command_exit_status(status, &error);
    status = settle_servers(command, &request, &error);
    if (status == 0 && request.key_file) {
        status = pool_key_load(request.key_file, &key, &error);
        request.key = &key;
    }
    if (status < 0)
        return command_exit_status(status, &error);
    return drains ? pool_drain(&request) : pool_status(&request);
}

static const struct subcommand commands[] = {
    {"status", "Show each server's room, jobs and health", run},
    {"drain", "Have jobs move their pages off a server", run},
    {0},
};

static const struct command pool = {
    .name = "farpage pool",
    .synopsis = "COMMAND [ARGUMENT]...",
    .description = "Looks after memory servers.",
    .subcommands = commands,
};

int main(int argc, char **argv)
{
    return command_dispatch(&pool, argc, argv);
}
