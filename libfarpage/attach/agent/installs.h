#pragma once

#include "attach/agent/orders.h"

/*
 * Installs the runs that the pager has put in the inbox, in spare pages as far as there are any.
 * Call it before each order too: a run must not meet a marker that a later eviction has left.
 */
void installs_carry_out(const struct agent_handles *handles);
