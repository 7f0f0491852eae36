#pragma once

#include "trial.h"

/* Called by the worker. It allocates nothing, so it causes no faults of its own. */
int totals_read(const struct trial_plan *plan, struct trial_totals *totals);
