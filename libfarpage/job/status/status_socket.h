#pragma once

#include "job/state/job.h"

/* Lets `farpage top` look in. If that cannot be, it warns, and the job goes on unseen. */
void window_open(const struct job *job);

/* Call it before pager_close(). It waits for no watcher. */
void window_close(void);
