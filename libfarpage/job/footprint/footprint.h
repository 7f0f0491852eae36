#pragma once

#include "base/footprint.h"
#include "job/state/job.h"

/* Measures what the job takes from this machine's memory, from open to close. */
void footprint_open(struct job *job);
void footprint_close(void);

struct footprint_figures {
    struct footprint now;
    struct footprint peak; /* Each figure's own. */
    /* What the processes are charged, with the pages that forks share counted once. */
    uint64_t local;
    uint64_t peak_local;
    uint64_t rises; /* How often the processes have reached a new peak. */
};

/* Any thread may ask at any time. It waits for no process and no lock of the pager's. */
struct footprint_figures footprint_figures(const struct pager *pager);
