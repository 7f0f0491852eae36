#pragma once

#include "cluster.h"
#include "replay/forecast.h"

#include <jansson.h>

struct goals {
    uint64_t budget_pages; /* The recorded one, or more. */
    double max_slowdown;   /* 0: keep that budget. */
    uint32_t losses;       /* The servers that the job should be able to lose at once. */
};

struct advice {
    json_t *settings; /* Each has a "variable", a "value" and a "reason". The caller frees both. */
    json_t *warnings;
    struct prediction prediction;
    double native_seconds;
};

/* With servers, there must be more of them than `losses`. */
struct advice advise(const struct recording *recording, const struct cluster *cluster,
                     const struct settings *defaults, struct goals goals);
