#pragma once

#include "pager/space/space.h"

/* The kernel dumps zeros for the pages that a process lacks. This puts them in afterwards. */

/* Call before the space is attached. */
void cores_watch(struct space *space);

/*
 * Returns once the cores of all processes that have exited are complete. `crashed`: one was killed
 * by a signal, so even a server that stalls is waited for.
 */
void cores_await(bool crashed);

/* The pager is about to stop: no core may be left with zeros. The caller may hold any lock. */
void cores_abandon(void);
