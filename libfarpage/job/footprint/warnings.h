#pragma once

#include "job/footprint/sampler.h"

/* What has been said, so that each is said once. */
struct warnings {
    bool of_kind[UNPAGED_KINDS];
    bool of_stopped;
};

/* Warns of whatever takes the job over its budget in the latest sample. */
void warnings_give(struct warnings *given, const struct sampler *sampler);
