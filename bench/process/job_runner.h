#pragma once

#include "base/quantity.h"
#include "base/units.h"
#include "settings/address.h"
#include "subreaper.h"

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Where measured jobs keep their far pages, and how they are started. */
struct job_runner {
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

/* Rows of an option table, for a `struct tag` with a member `runner`. */
// clang-format off
#define JOB_RUNNER_FLAGS(tag)                                                                      \
    {"loopback", NULL, "Page over TCP to a server of its own, not to this machine's disk",         \
     INTO(tag, runner.loopback), .type = OPTION_SWITCH},                                           \
    {"delay", "DURATION", "Add this to each round trip, through a proxy. Implies --loopback",      \
     INTO(tag, runner.delay), .type = OPTION_DURATION, .most = SECOND},                            \
    {"servers", "LIST", "Page to these servers, as `farpage run` names them",                      \
     INTO(tag, runner.servers), .type = OPTION_TEXT},                                              \
    {"spill-dir", "DIR|none", "Where pages go that no server takes. With none, to memory",         \
     INTO(tag, runner.spill_dir), .type = OPTION_TEXT}
// clang-format on

/* Close it after a failure too. */
int job_runner_open(struct job_runner *runner, struct error *error);
void job_runner_close(struct job_runner *runner);

/* Starts a farpage-memserver, given its name and flags. Stop `*server` after a failure too. */
int job_runner_start_server(const char *const *command, pid_t *server, struct address *address,
                            struct error *error);

/* Adds the store, which only the jobs that have run can tell, and their FARPAGE_* variables. */
void job_runner_describe(const struct job_runner *runner, json_t *settings);

/* As subreaper_run, under `farpage run`. A `budget` of 0 runs the command natively. */
int job_runner_run(struct job_runner *runner, uint64_t budget, const char *const *command,
                   const char *input, int output, struct outcome *outcome, struct error *error);
