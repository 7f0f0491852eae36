#pragma once

#include "settings/settings.h"

struct link;

/* What one server gives a job, measured as a job would use it. */
struct speed_test_result {
    enum transport transport; /* The one that was used: never TRANSPORT_AUTO. */
    uint64_t latency;         /* The median time to fetch one page, in nanoseconds. */
    uint64_t read_rate;       /* Bytes a second, with many large requests in flight. */
    uint64_t write_rate;
    uint64_t free_bytes; /* What it could still lend. It does not tell of a quota. */
};

/*
 * Borrows one slab for well under a second, over the address's transport, and checks every page.
 * Of `settings` it heeds the key, encryption and the timeout.
 *
 * -ENOSPC: the server is full or drained. -EBADMSG: a page came back wrong.
 */
int speed_test_server(const struct settings *settings, const struct address *address,
                      struct speed_test_result *reading, struct error *error);

/* The same on an open link. The slab goes back when the caller closes it. */
int speed_test_link(const struct settings *settings, struct link *link,
                    struct speed_test_result *reading, struct error *error);
