/*
 * What people type. Each line of the input is tried as a value of every kind. Those that begin
 * with FARPAGE_ are also the environment, and the others every command's arguments.
 */
#include "commands.h"
#include "files.h"

#include "../../cli/pool/request.h"
#include "base/quantity.h"
#include "memory/slab_allocator.h"
#include "options.h"
#include "options/command.h"
#include "settings/settings.h"
#include "settings/table.h"

#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_LINES = 32,
    MOST_VARIABLES = MOST_LINES + 1, /* A list from a pipe is assigned once more. */
};

typedef int parser(const char *text, uint64_t *value, struct error *error);
typedef const char *formatter(uint64_t value, char text[QUANTITY_TEXT_BYTES]);

/* It grows towards its start, where the later of two assignments is found first. */
static char *variables[MOST_VARIABLES + 1];

/* The C library's would keep every value for ever. */
int __wrap_setenv(const char *name, const char *value, int overwrite);
int __wrap_setenv(const char *name, const char *value, int overwrite)
{
    assert(overwrite && environ > variables);
    return asprintf(--environ, "%s=%s", name, value) < 0 ? -1 : 0;
}

/* Whichever descriptor a list is read from, it is the input's file "pipe". */
int __wrap_fcntl64(int descriptor, int command, int argument);
int __wrap_fcntl64(int descriptor, int command, int argument)
{
    (void)descriptor;
    assert(command == F_DUPFD_CLOEXEC && argument == 0);
    return files_open("pipe");
}

/* A failure must come with a message. */
static bool succeeded(int status, struct error *error)
{
    assert(status >= 0 || error->text[0]);
    error->text[0] = '\0';
    return status >= 0;
}

static void try_quantity(const char *text, parser *parse, formatter *format, const char *least_unit)
{
    struct error error = {""};
    uint64_t value = 0;
    uint64_t again = 0;
    char printed[QUANTITY_TEXT_BYTES];
    if (!succeeded(parse(text, &value, &error), &error))
        return;
    snprintf(printed, sizeof printed, " %" PRIu64 " %s\r\n", value, least_unit);
    assert(parse(printed, &again, &error) == 0 && again == value);

    /* Rounding to a tenth of a unit may carry the very largest out of range. */
    if (value <= INT64_MAX) {
        assert(parse(format(value, printed), &again, &error) == 0);
        assert(max_u64(value, again) - min_u64(value, again) <= value / 20 + 1);
    }
}

static void try_count(const char *text)
{
    struct error error = {""};
    uint64_t count = 0;
    if (succeeded(count_parse(text, 3, UINT32_MAX, &count, &error), &error))
        assert(count >= 3 && count <= UINT32_MAX && count == strtoull(text, NULL, 10));
}

static void check_address(const struct address *address)
{
    char printed[ADDRESS_TEXT_BYTES];
    struct address again;
    struct error error;
    assert(address_parse(address_format(address, printed), &again, &error) == 0);
    assert(strcmp(again.host, address->host) == 0 && again.port == address->port);
}

static void check_servers(const struct address_list *servers)
{
    assert(servers->count <= MAX_SERVERS);
    for (size_t i = 0; i < servers->count; i++) {
        assert(servers->items[i].port != 0);
        check_address(&servers->items[i]);
    }
}

static void try_value(const char *text)
{
    struct address address;
    struct error error = {""};
    try_quantity(text, size_parse, size_format, "B");
    try_quantity(text, duration_parse, duration_format, "ns");
    try_count(text);
    try_slowdown(text);
    if (succeeded(address_parse(text, &address, &error), &error))
        check_address(&address);
}

static void try_list(const char *text)
{
    static struct address_list servers;
    struct error error = {""};
    if (succeeded(address_list_parse(text, &servers, &error), &error)) {
        assert(servers.count > 0);
        check_servers(&servers);
    }
}

static void try_run(int count, char **arguments)
{
    static struct settings settings;
    struct error error = {""};
    const struct command run = {"run", "", "", .exported = settings_table, .no_program = "none"};
    int first = command_parse(&run, count, arguments, NULL, &error);
    assert(!succeeded(first, &error) || first < count);
    succeeded(address_list_capture_variable(&error), &error);
    settings_warn_of_unknown_variables();
    if (!succeeded(settings_load(&settings, &error), &error))
        return;
    check_servers(&settings.servers);
    assert(settings.local_memory == 0 || settings.local_memory >= MIN_LOCAL_MEMORY);
    assert(settings.redundancy.data >= 1 && settings.redundancy.data <= MAX_DATA_CHUNKS);
    assert(settings.redundancy.parity <= MAX_PARITY_CHUNKS);
    assert(settings.redundancy.data + settings.redundancy.parity <=
           max_u64(settings.servers.count, 1));
    assert(settings_prefetch_pages(&settings, 0) >= 1 &&
           settings_prefetch_pages(&settings, UINT64_MAX) <= MAX_PREFETCH_PAGES);
    assert(settings.queue_depth >= 1 && settings.queue_depth <= MAX_QUEUE_DEPTH);
    assert(settings.fault_threads >= 1 && settings.fault_threads <= MAX_FAULT_THREADS);
    assert(settings.stats[0] == '\0' || settings.stats[0] == '/');
}

static void try_server(int count, char **arguments)
{
    struct options options;
    struct error error = {""};
    options_warn_of_unknown_variables();
    if (!succeeded(options_load(&options, count, arguments, &error), &error) || options.help)
        return;
    check_address(&options.listen);
    if (options.has_metrics)
        check_address(&options.metrics_listen);
    assert(options.capacity == 0 || options.capacity >= SLAB_BYTES);
    assert(options.quota == 0 || options.quota >= SLAB_BYTES);
}

/* These two stand in for the commands, so that no address in the input is ever called. */
int pool_status(const struct pool_request *request)
{
    assert(request->servers.count > 0 && request->timeout > 0);
    check_servers(&request->servers);
    return 0;
}

int pool_drain(const struct pool_request *request)
{
    assert(request->servers.count == 1);
    return pool_status(request);
}

/* The command's main(), as it is called in this build. */
int pool_command(int argc, char **argv);

static void try_pool(int count, char **arguments)
{
    if (count > 1)
        pool_command(count, arguments);
}

/* A key that is accepted stands in the text. */
static void try_key_file(struct input text)
{
    struct pool_key key;
    struct error error = {""};
    succeeded(pool_key_load("key", &key, &error), &error);
    if (!succeeded(pool_key_parse((const char *)text.bytes, text.size, &key, &error), &error))
        return;
    char digits[2 * POOL_KEY_BYTES + 1];
    for (size_t i = 0; i < POOL_KEY_BYTES; i++)
        sprintf(digits + 2 * i, "%02x", key.bytes[i]);
    bool is_there = false;
    for (size_t at = 0; at + strlen(digits) <= text.size; at++)
        is_there |= strncasecmp((const char *)text.bytes + at, digits, strlen(digits)) == 0;
    assert(is_there);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void fuzz(struct input input)
{
    char **inherited = environ;
    char *text = input_text(files_mount(input));
    char *arguments[MOST_LINES + 2] = {"command"};
    int count = 1;
    FILE *output = stdout;
    stdout = fopencookie(NULL, "w", (cookie_io_functions_t){0}); /* It discards the help. */
    try_list(text);
    try_key_file(input);

    environ = &variables[MOST_VARIABLES];
    char *rest = text;
    for (int lines = 0; rest && lines < MOST_LINES; lines++) {
        char *line = strdup(strsep(&rest, "\n"));
        try_value(line);
        if (starts_with(line, "FARPAGE_"))
            *--environ = line;
        else
            arguments[count++] = line;
    }
    try_server(count, arguments);
    try_report(count, arguments);
    char **before_tune = environ;
    try_tune(count, arguments);
    while (environ < before_tune)
        free(*environ++);
    try_pool(count, arguments);
    try_every_option(count, arguments);
    try_run(count, arguments);
    try_top(count, arguments);

    while (*environ)
        free(*environ++);
    while (count > 1)
        free(arguments[--count]);
    environ = inherited;
    fclose(stdout);
    stdout = output;
    free(text);
}
