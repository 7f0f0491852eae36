#pragma once

#include "pager/space/pager_state.h"

/* Pages the address spaces of one job. Its threads are the fault handlers and the reclaimer. */

/* Connects to the store and starts the threads. `settings` must outlive the pager. */
int pager_open(const struct settings *settings, struct pager **pager, struct error *error);

/* No space may be left. */
void pager_close(struct pager *pager);

/* Starts serving a space whose `process` has been filled in. */
void pager_attach(struct pager *pager, struct space *space);

/* Gives up a space that never got its process. */
void pager_abandon(struct pager *pager, struct space *space);

/* Tells every agent that the job stops, and why. */
void pager_leave_stop_message(struct pager *pager, const char *text, bool explained);

/* Adds the handlers' counters to `total`. */
void pager_count(const struct pager *pager, struct counters *total);
