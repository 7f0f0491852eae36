#pragma once

#include "pager/space/pager_state.h"

/*
 * A thread of the fault pool. It reads a fault, fetches the page and installs it, all by itself,
 * with many in flight. Each space has one handler, which calls in another while faults pile up.
 */
struct handler;

int handler_open(struct pager *pager, uint32_t index, struct handler **handler,
                 struct error *error);
void handler_start(struct handler *handler);
void handler_join(struct handler *handler); /* After the pager's `closing` is set. */
void handler_close(struct handler *handler);

struct fetcher *handler_fetcher(struct handler *handler);

/* A guest lets go of the space again once it has nothing to do there. */
void handler_watch(struct handler *handler, struct space *space, bool as_guest);
