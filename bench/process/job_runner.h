#pragma once

#include "base/quantity.h"
#include "base/units.h"
#include "../options.h"
#include "settings/address.h"
#include "subreaper.h"

#include <jansson.h>
#include <limits.h>
#include <sys/types.h>

/* Where measured jobs keep their far pages, and how they are started. */
struct testbed {
    bool loopback;
    uint64_t delay;
    const char *servers;   /* NULL: only the local tier. */
    const char *spill_dir; /* NULL: the job chooses. */

    pid_t server; /* Its own, or 0. */
    pid_t proxy;
    char own_server[ADDRESS_TEXT_BYTES];
    char piped_servers[ADDRESS_LIST_TEXT_BYTES];
    char farpage[PATH_MAX];
    int statistics; /* A nameless file, so that no way of ending leaves one behind. */
    char statistics_path[64];
    bool has_used_disk; /* In any job so far. */
    bool has_used_memory;
};

// clang-format off
#define TESTBED_FLAGS(testbed)                                                                     \
    {"loopback", NULL, "Page over TCP to a server of its own, not to this machine's disk",         \
     .on = &(testbed)->loopback},                                                                  \
    {"delay", "DURATION", "Add this to each round trip, through a proxy. Implies --loopback",      \
     .number = &(testbed)->delay, .parse = duration_parse, .most = SECOND},                        \
    {"servers", "LIST", "Page to these servers, as `farpage run` names them",                      \
     .text = &(testbed)->servers},                                                                 \
    {"spill-dir", "DIR|none", "Where pages go that no server takes. With none, to memory",         \
     .text = &(testbed)->spill_dir}
// clang-format on

/* Close it after a failure too. */
int testbed_open(struct testbed *testbed, struct error *error);
void testbed_close(struct testbed *testbed);

/* Starts a farpage-memserver. `flags` ends with NULL. Stop `*server` after a failure too. */
int testbed_start_server(const char *const *flags, pid_t *server, struct address *address,
                         struct error *error);

/* Adds the store to a report's "settings". Only the jobs that have run can tell which it was. */
void testbed_describe(const struct testbed *testbed, json_t *settings);

/* As subreaper_run, under `farpage run`. A `budget` of 0 runs the command natively. */
int testbed_run(struct testbed *testbed, uint64_t budget, const char *const *command,
                const char *input, int output, struct outcome *outcome, struct error *error);
