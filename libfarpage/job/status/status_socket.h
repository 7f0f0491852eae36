#pragma once

#include "job/state/job.h"

/* Lets `farpage top` look in. If that cannot be, it warns, and the job goes on unseen. */
void status_socket_open(const struct job *job);

/* Call it before pager_close(). It waits for no watcher. */
void status_socket_close(void);
