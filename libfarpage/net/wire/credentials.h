#pragma once

struct pool_key;

/* What a client presents to a server. Both parts are copied, and a NULL struct has neither. */
struct credentials {
    const struct pool_key *key; /* NULL: none. */
    const char *job_name;       /* NULL: none. */
};
