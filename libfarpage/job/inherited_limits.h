#pragma once

#include "contract/rlimits.h"

/* The pager inherits resource limits that were meant for the program. */

/* Calls `serve` on a stack that is large enough, with threads and an allocator that are modest. */
void inherited_limits_adapt(void (*serve)(void *));

/*
 * The limit that leaves too little for the pager and one attached process, or LIMIT_NONE.
 * `status` is that of the pager's start so far.
 */
enum limit inherited_limits_find_lack(int status);
