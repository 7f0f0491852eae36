#pragma once

#include "job/status/status_message.h"

/* How a job fared between two status messages. A figure is NAN if there was nothing to measure. */
struct rates {
    double seconds;
    double faults_per_second;
    double fetched_bytes_per_second;
    double p50_us;
    double p99_us;
    double stall_share; /* Summed over the job's threads, so it can exceed 1. */
    double prefetch_accuracy;
};

/* Whether untrusted bytes are a status message of this version. Makes its texts printable. */
bool reading_accept(struct job_status *job_status, size_t length);

struct rates reading_compare(const struct job_status *earlier, const struct job_status *later);

const char *reading_health_name(enum server_health health);

enum {
    REDUNDANCY_TEXT_BYTES = 24
};

/* As --redundancy spells it. */
const char *reading_redundancy_name(struct code code, char text[REDUNDANCY_TEXT_BYTES]);
