#pragma once

#include "net/wire/peer.h"

/* An administrator's connection to one server, and that server's latest report. */
struct admin_connection {
    struct peer peer;
    struct tunnel tunnel;
    struct wire_report report;
    struct wire_job *jobs; /* Their names are printable, and their titles end in a zero. */
    size_t job_count;
};

/* Each step has `timeout`. Close it after a failure too, which leaves the peer's name valid. */
int admin_connection_open(struct admin_connection *connection, const struct address *address,
                          const struct pool_key *key, uint64_t timeout, struct error *error);
void admin_connection_close(struct admin_connection *connection);

/* Fails only if there is no sound report. The server's verdict is in `report.status`. */
int admin_connection_call(struct admin_connection *connection, enum wire_operation operation,
                          struct error *error);
