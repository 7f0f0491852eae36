#pragma once

#include "net/wire/peer.h"

/* An administrator's connection to one server, and that server's latest report. */
struct console {
    struct peer peer;
    struct tunnel tunnel;
    struct wire_report report;
    struct wire_job *jobs; /* Their names are printable, and their titles end in a zero. */
    size_t job_count;
};

/* Each step has `timeout`. Close it after a failure too, which leaves the peer's name valid. */
int console_open(struct console *console, const struct address *address, const struct pool_key *key,
                 uint64_t timeout, struct error *error);
void console_close(struct console *console);

/* Fails only if there is no sound report. The server's verdict is in `report.status`. */
int console_call(struct console *console, enum wire_operation operation, struct error *error);

const char *console_health(const struct console *console);
