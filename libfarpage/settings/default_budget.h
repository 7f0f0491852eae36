#pragma once

/* How the memory that is free is shared out, unless the user says. */

#include "settings/headroom.h"

/* The default budget, in bytes. */
uint64_t budget_default(struct headroom_sample sample);

/* What must stay free under the machine's or the cgroup's limit, in bytes. */
uint64_t budget_margin(struct headroom_sample sample);
