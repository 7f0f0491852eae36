#pragma once

#include "trial.h"

/* The CPU time that another process has used, or 0 if there is none. */
uint64_t totals_cpu_time(pid_t process);

/* Called by the worker. It allocates nothing, so it causes no faults of its own. */
int totals_read(const struct trial_plan *plan, struct trial_totals *totals);
