#include "settings/address.h"

#include "base/quantity.h"
#include "base/units.h"
#include "settings/descriptor_path.h"
#include "settings/hostlist.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define HOST_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A node file has a line for each core: this holds 64 long names a thousand times each. */
#define MAX_SERVER_FILE_BYTES (4 * MIB)

const char *transport_name(enum transport transport)
{
    static const char *const names[] = {
        [TRANSPORT_AUTO] = "auto",
        [TRANSPORT_TCP] = "tcp",
        [TRANSPORT_RDMA] = "rdma",
    };
    return names[transport];
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES])
{
    snprintf(text, ADDRESS_TEXT_BYTES, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
             address->host, address->port);
    return text;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]); end--)
        end[-1] = '\0';
    return text;
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

/* A link-local address carries its interface, as in `fe80::1%eth0`. */
static bool is_ipv6(const char *host)
{
    const char *zone = strchrnul(host, '%');
    if (zone - host >= INET6_ADDRSTRLEN || (*zone && !consists_of(zone + 1, HOST_CHARACTERS)))
        return false;
    char bare[INET6_ADDRSTRLEN] = "";
    memcpy(bare, host, (size_t)(zone - host));
    struct in6_addr binary;
    return inet_pton(AF_INET6, bare, &binary) == 1;
}

/* Advances `*text` over the scheme, if there is one. */
static int take_scheme(char **text, enum transport *transport, struct error *error)
{
    char *separator = strstr(*text, "://");
    *transport = TRANSPORT_AUTO;
    if (!separator)
        return 0;

    *separator = '\0';
    if (strcasecmp(*text, transport_name(TRANSPORT_TCP)) == 0)
        *transport = TRANSPORT_TCP;
    else if (strcasecmp(*text, transport_name(TRANSPORT_RDMA)) == 0)
        *transport = TRANSPORT_RDMA;
    else
        return error_set(error, -EINVAL, "unknown transport '%s'; use tcp:// or rdma://", *text);

    *text = separator + strlen("://");
    char *slash = strchr(*text, '/');
    if (slash && !slash[1])
        *slash = '\0';
    return 0;
}

/* Without brackets, the last group of `::1:7000` could as well be a port. */
static int check_unbracketed_ipv6(char *text, struct error *error)
{
    char *colon = strrchr(text, ':');
    *colon = '\0';
    if (is_ipv6(text) && consists_of(colon + 1, DIGITS))
        return error_set(error, -EINVAL, "an IPv6 address needs brackets: [%s]:%s or [%s:%s]", text,
                         colon + 1, text, colon + 1);
    *colon = ':';
    if (!is_ipv6(text))
        return error_set(error, -EINVAL, "too many colons; expected HOST:PORT or [IPV6]:PORT");
    return 0;
}

static int check_name_or_ipv4(const char *host, struct error *error)
{
    struct in_addr binary;
    if (!*host)
        return error_set(error, -EINVAL, "the host is missing; expected HOST or HOST:PORT");
    if (strchr(host, '['))
        return error_set(error, -EINVAL,
                         "expected one host, or in a list of servers a range such as node[1-3]");
    if (!consists_of(host, HOST_CHARACTERS))
        return error_set(error, -EINVAL,
                         "a host name holds only letters, digits, '.', '-' and '_'");
    /* The resolver would take `7407` or `10.1` for a short form of some other address. */
    if (consists_of(host, DIGITS ".") && inet_pton(AF_INET, host, &binary) != 1)
        return error_set(error, -EINVAL,
                         "neither a host name nor an IPv4 address; expected HOST or HOST:PORT, "
                         "such as 127.0.0.1:%d",
                         DEFAULT_PORT);
    return 0;
}

/* Cuts `*host` down to the host alone. `*port` becomes NULL if none is given. */
static int split_host(char **host, char **port, struct error *error)
{
    *port = *host;
    if (**host == '[') {
        ++*port;
        *host = strsep(port, "]");
        if (!*port || (**port && **port != ':') || !is_ipv6(*host))
            return error_set(error, -EINVAL, "expected an IPv6 address such as [::1]:%d",
                             DEFAULT_PORT);
        *port = **port ? *port + 1 : NULL;
        return 0;
    }
    if (strchr(*host, ':') != strrchr(*host, ':')) {
        *port = NULL;
        return check_unbracketed_ipv6(*host, error);
    }
    strsep(port, ":");
    return check_name_or_ipv4(*host, error);
}

static int parse_in_place(char *text, uint64_t port, struct address *address, struct error *error)
{
    if (strpbrk(text, " \t;"))
        return error_set(error, -EINVAL,
                         "an address holds no spaces or semicolons; write HOST:PORT, and put "
                         "commas between servers");

    struct address parsed = {0};
    char *port_text = NULL;
    int status = take_scheme(&text, &parsed.transport, error);
    if (status == 0)
        status = split_host(&text, &port_text, error);
    if (status < 0)
        return status;
    if (strlen(text) >= HOST_BYTES)
        return error_set(error, -EINVAL, "a host name has at most %d characters", HOST_BYTES - 1);

    if (port_text && count_parse(port_text, 0, UINT16_MAX, &port, error) < 0)
        return error_set(error, -EINVAL, "the port must be a number up to %d", UINT16_MAX);

    memcpy(parsed.host, text, strlen(text) + 1);
    parsed.port = (uint16_t)port;
    *address = parsed;
    return 0;
}

int address_parse_with_default(const char *text, uint16_t port, struct address *address,
                               struct error *error)
{
    char *copy = strdup(text);
    if (!copy)
        return out_of_memory(error);
    int status = parse_in_place(trim(copy), port, address, error);
    free(copy);
    return status;
}

int address_parse(const char *text, struct address *address, struct error *error)
{
    return address_parse_with_default(text, DEFAULT_PORT, address, error);
}

struct reading {
    struct address_list *list;
    bool is_file; /* It may have been written for MPI or by a scheduler. */
};

static int check_repeat(const struct reading *reading, const struct address *first,
                        const struct address *again, struct error *error)
{
    if (!reading->is_file)
        return error_set(error, -EINVAL, "%s is listed twice; name it once", again->host);
    if (first->transport != again->transport)
        return error_set(error, -EINVAL,
                         "%s is listed with two transports, %s and %s; write it the same way each "
                         "time",
                         again->host, transport_name(first->transport),
                         transport_name(again->transport));
    return 0;
}

static int add_server(const char *text, void *context, struct error *error)
{
    const struct reading *reading = context;
    struct address_list *list = reading->list;
    struct address server = {0};
    int status = address_parse(text, &server, error);
    if (status < 0)
        return status;
    if (server.port == 0)
        return error_set(error, -EINVAL, "no server has port 0; use the port that it printed");

    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].port == server.port && strcasecmp(list->items[i].host, server.host) == 0)
            return check_repeat(reading, &list->items[i], &server, error);
    }
    if (list->count == MAX_SERVERS)
        return error_set(error, -E2BIG, "too many servers; name at most %d", MAX_SERVERS);
    list->items[list->count++] = server;
    return 0;
}

/* `user@node` tells MPI how to log in. */
static const char *skip_user(const char *text)
{
    size_t length = strspn(text, HOST_CHARACTERS);
    return length > 0 && text[length] == '@' ? text + length + 1 : text;
}

static int add_item(const char *text, struct reading *reading, struct error *error)
{
    if (!*text)
        return error_set(error, -EINVAL, "the list has an empty item; remove the extra comma");
    int status = hostlist_expand(reading->is_file ? skip_user(text) : text, MAX_SERVERS, add_server,
                                 reading, error);
    return status < 0 ? error_set(error, status, "server '%.80s': %s", text, error->text) : 0;
}

static int add_line(char *line, struct reading *reading, struct error *error)
{
    int status = 0;
    if (reading->is_file) {
        *strchrnul(line, '#') = '\0';
        status = hostlist_cut_attributes(line, error);
    }
    if (!*trim(line))
        return status;
    while (status == 0 && line)
        status = add_item(trim(hostlist_take_item(&line)), reading, error);
    return status;
}

/* Ends the line at LF, CRLF or CR, and advances `*text` to the next, or to NULL. */
static char *take_line(char **text)
{
    char *line = *text;
    char *end = line + strcspn(line, "\r\n");
    *text = *end ? end + (strncmp(end, "\r\n", 2) == 0 ? 2 : 1) : NULL;
    *end = '\0';
    return line;
}

/* A list given directly may have lines too, as `$(scontrol show hostnames)` does. */
static int parse_lines(char *text, bool is_file, struct address_list *list, struct error *error)
{
    struct reading reading = {list, is_file};
    list->count = 0;
    for (size_t number = 1; text; number++) {
        int status = add_line(take_line(&text), &reading, error);
        if (status < 0)
            return is_file ? error_set(error, status, "line %zu: %s", number, error->text) : status;
    }
    if (list->count == 0)
        return error_set(error, -EINVAL, "no server is named; %s",
                         is_file ? "put one HOST[:PORT] on each line" : "expected HOST[:PORT]");
    return 0;
}

/* The descriptor that a path stands for, or -1. */
static int descriptor_named(const char *path)
{
    return strcmp(path, "-") == 0 ? STDIN_FILENO : descriptor_of_path(path);
}

static bool is_read_once(const char *path)
{
    struct stat file;
    return descriptor_named(path) >= 0 || (stat(path, &file) == 0 && S_ISFIFO(file.st_mode));
}

/* `text` is zeroed, and has room for one byte more than the largest file. */
static int read_server_file(const char *path, char *text, struct error *error)
{
    /* Opened anew, a socket would be refused, and a FIFO would wait for another writer. */
    int inherited = descriptor_named(path);
    int file = inherited >= 0 ? inherited : open(path, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    ssize_t got = -1;
    while (file >= 0 && (got = read(file, text + length, MAX_SERVER_FILE_BYTES + 1 - length)) > 0)
        length += (size_t)got;
    int status = got < 0 ? -errno : 0;
    if (file != inherited)
        close(file);

    if (status < 0)
        return error_set(error, status, "cannot read the file (%s); name a file of servers after @",
                         strerror(-status));
    if (length == 0 && is_read_once(path))
        return error_set(error, -EINVAL,
                         "it is empty: its writer named no server, or it has been read already");
    if (length > MAX_SERVER_FILE_BYTES)
        return error_set(error, -EFBIG, "the file is over 4 MiB; name a file of servers after @");
    if (strlen(text) != length)
        return error_set(error, -EINVAL, "the file is UTF-16 or binary; save it as UTF-8");
    return 0;
}

static int parse_file(const char *path, struct address_list *list, struct error *error)
{
    char *text = calloc(1, MAX_SERVER_FILE_BYTES + 1);
    if (!text)
        return out_of_memory(error);
    int status = read_server_file(path, text, error);
    if (status == 0) {
        size_t mark = strlen(UTF8_BYTE_ORDER_MARK);
        bool has_mark = strncmp(text, UTF8_BYTE_ORDER_MARK, mark) == 0;
        status = parse_lines(has_mark ? text + mark : text, true, list, error);
    }
    free(text);
    return status;
}

/* The FILE of `@FILE`, or NULL. */
static const char *file_named(char *text)
{
    text = trim(text);
    return *text == '@' ? trim(text + 1) : NULL;
}

int address_list_parse(const char *text, struct address_list *list, struct error *error)
{
    char *copy = strdup(text);
    if (!copy)
        return out_of_memory(error);
    const char *path = file_named(copy);
    int status;
    if (!path)
        status = parse_lines(copy, false, list, error);
    else if (is_read_once(path))
        status = error_set(error, -ESPIPE,
                           "the library reads its settings again and again, which a pipe or a "
                           "descriptor does not allow; name a file, or the servers themselves");
    else
        status = parse_file(path, list, error);
    free(copy);
    return status;
}

static int spell_out_file(const char *path, char text[ADDRESS_LIST_TEXT_BYTES], struct error *error)
{
    struct address_list *list = calloc(1, sizeof *list); /* `ulimit -s` may be tiny. */
    if (!list)
        return out_of_memory(error);
    int status = parse_file(path, list, error);
    for (size_t i = 0; status == 0 && i < list->count; i++) {
        const struct address *server = &list->items[i];
        if (i > 0)
            *text++ = ',';
        if (server->transport != TRANSPORT_AUTO)
            text += sprintf(text, "%s://", transport_name(server->transport));
        text += strlen(address_format(server, text));
    }
    free(list);
    return status;
}

int address_list_capture(const char **text, char room[ADDRESS_LIST_TEXT_BYTES], struct error *error)
{
    if (!*text)
        return 0;
    char *copy = strdup(*text);
    if (!copy)
        return out_of_memory(error);
    const char *path = file_named(copy);
    int status = 0;
    if (path && is_read_once(path)) {
        status = spell_out_file(path, room, error);
        if (status == 0)
            *text = room;
        else
            error_set(error, status, "--servers (" SERVERS_VARIABLE ") '%.200s': %s", *text,
                      error->text);
    }
    free(copy);
    return status;
}

int address_list_capture_variable(struct error *error)
{
    char room[ADDRESS_LIST_TEXT_BYTES];
    const char *text = getenv(SERVERS_VARIABLE);
    int status = address_list_capture(&text, room, error);
    if (text == room && setenv(SERVERS_VARIABLE, room, 1) != 0)
        return out_of_memory(error);
    return status;
}
