#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define SERVERS_VARIABLE "FARPAGE_SERVERS"

enum {
    DEFAULT_PORT = 7407,
    MAX_SERVERS = 64,
    HOST_BYTES = 256,
    ADDRESS_TEXT_BYTES = HOST_BYTES + 8,
    ADDRESS_LIST_TEXT_BYTES = MAX_SERVERS * (ADDRESS_TEXT_BYTES + sizeof "rdma://,"),
};

enum transport {
    TRANSPORT_AUTO,
    TRANSPORT_TCP,
    TRANSPORT_RDMA,
};

struct address {
    char host[HOST_BYTES]; /* An IPv6 address is held without its brackets. */
    uint16_t port;
    enum transport transport;
};

struct address_list {
    struct address items[MAX_SERVERS];
    size_t count;
};

/* `[tcp://|rdma://]HOST[:PORT]`. Port 0 is accepted here, for a listener. */
int address_parse(const char *text, struct address *address, struct error *error);
int address_parse_with_default(const char *text, uint16_t port, struct address *address,
                               struct error *error);

/* Servers and ranges with commas between, or `@FILE`. The caller names the setting and value. */
int address_list_parse(const char *text, struct address_list *list, struct error *error);

/*
 * A pipe can be read only once, and a descriptor is not every process's, so address_list_parse()
 * is for neither. If `*text` names one, this reads it and points `*text` at the same list, spelled
 * out in `room`. `*text` may be NULL. The error names the setting and value.
 */
int address_list_capture(const char **text, char room[ADDRESS_LIST_TEXT_BYTES],
                         struct error *error);

/* Does so for SERVERS_VARIABLE, which child processes then inherit as text. */
int address_list_capture_variable(struct error *error);

/* Writes `HOST:PORT` and returns `text`. */
const char *address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES]);

const char *transport_name(enum transport transport);
