#pragma once

#include "findings.h"
#include "net/wire/credentials.h"
#include "speed_test.h"

#include <pthread.h>

/* What became of one server. */
struct visit {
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
    struct gauge_reading reading;
};

/* Adds its finding, with the command that mends it. */
void visit_report(const struct visit *visit, bool has_rdma, struct findings *findings);
