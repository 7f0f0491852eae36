#pragma once

#include "diagnostics/counters.h"
#include "net/wire/wire.h"

#include <stdio.h>

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* What a scrape tells of. */
struct metrics_snapshot {
    struct wire_server_usage server_usage;
    const struct wire_job *jobs; /* As many as `server_usage` counts, lost or not. */
    uint64_t quota;              /* 0: none. */
    const struct counters *counters;
};

/* Writes Prometheus's text format. Fails only for lack of memory. */
int exposition_write(const struct metrics_snapshot *snapshot, FILE *out);
