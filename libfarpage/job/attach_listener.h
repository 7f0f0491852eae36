#pragma once

#include "job/state/job.h"

/* Listens on the ticket's socket. Each connection gets a thread, so that none holds up another. */
int attach_listener_open(struct job *job, struct error *error);

/* Admits nobody from now on, unless a member is being served or the pager still has a space. */
bool attach_listener_try_close(void);
