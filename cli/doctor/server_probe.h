#pragma once

#include "findings.h"
#include "net/wire/credentials.h"
#include "speed_test.h"

#include <pthread.h>

/* What became of one server. */
struct server_probe {
    const struct settings *settings;
    const struct address *address;
    struct credentials credentials;
    pthread_t thread;
    bool has_thread;
    struct link *link; /* NULL if it could not be opened. */
    int status;
    enum verdict verdict;
    struct error error;
    struct error why_tcp; /* Empty unless RDMA was tried in vain. */
    struct speed_test_result reading;
};

/* Adds its finding, with the command that mends it. */
void server_probe_report(const struct server_probe *probe, bool has_rdma);
