#pragma once

#include "net/wire/pool_key.h"
#include "settings/address.h"

#include <stdbool.h>

enum {
    POOL_SCHEMA_VERSION = 1
};

/* What the user asked of a `farpage pool` command. */
struct pool_request {
    struct address_list servers;
    const char *key_file;
    const struct pool_key *key; /* NULL: none. */
    uint64_t timeout;
    bool json;
    bool cancel;
};

/* Each returns the exit status. */
int pool_status(const struct pool_request *request);
int pool_drain(const struct pool_request *request);
