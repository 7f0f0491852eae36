#pragma once

#include "recording/recording.h"
#include "speed_test.h"

/* The servers as measured, each over the transport that suits the recorded job. */
struct cluster {
    size_t count; /* 0: none was named, so nothing is known but what the recording shows. */
    char list[ADDRESS_LIST_TEXT_BYTES];
    size_t over_rdma;
    size_t compared; /* Those that could be reached both ways. */
    double latency;  /* The means, in nanoseconds and bytes a second. */
    double read_rate;
    double write_rate;
    uint64_t free_bytes; /* Of all together. */
};

int cluster_measure(const struct settings *settings, const struct sample *totals,
                    struct cluster *cluster, struct error *error);
