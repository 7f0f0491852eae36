#pragma once

#include "contract/ticket.h"

/* The pager inherits resource limits that were meant for the program. */

/* Calls `serve` on a stack that is large enough, with threads and an allocator that are modest. */
void limits_adapt(void (*serve)(void *));

/*
 * The limit that leaves too little for the pager and one attached process, or LIMIT_NONE.
 * `status` is that of the pager's start so far.
 */
enum limit limits_find_exhausted(int status);
