#pragma once

#include "pager/fault/placer.h"
#include "pager/fault/waker.h"
#include "store/read/reader.h"

/* Far pages on their way from the store into one process. */
struct pending_fetch {
    struct fetch *fetch;
    struct space *space;
    uint64_t *addresses;
    struct placement placement;
    uint64_t arrived_at;
    /* Under the space's lock, because any handler may add a waiter. */
    uint64_t waiters;
    uint64_t waiting_since_sum;
    bool for_write;
};

/* One handler's fetches. */
struct fetcher {
    struct pager *pager;
    uint32_t index;
    struct counters *counters;
    struct reader *reader;
    struct waker waker;
    struct placer placer;
    struct pending_fetch *pending_fetches;
    uint64_t *addresses; /* A window's worth for each fetch. */
    uint32_t singles_out;
    uint32_t windows_out;
    bool has_posted;       /* The last run that arrived went to an agent. */
    struct fetch *waiting; /* Arrived, but a layout event or a fork is in the way. */
};

/* It must be closed even if this fails. */
int fetcher_open(struct fetcher *fetcher, struct error *error);
void fetcher_close(struct fetcher *fetcher);

/* NULL while no fetch of that size can be spared. */
struct pending_fetch *fetcher_begin(struct fetcher *fetcher, struct space *space, bool window);
void fetcher_add(struct fetcher *fetcher, struct pending_fetch *pending, uint64_t address,
                 struct page *page);
void fetcher_launch(struct fetcher *fetcher, struct pending_fetch *pending);

/* Installs an INACTIVE page from its frame. */
enum install_outcome fetcher_rescue(struct fetcher *fetcher, struct space *space, uint64_t address,
                                    struct page *page);

/* Notes that a fault waits for a FETCHING page, whoever has it. */
void fetcher_add_waiter(struct space *space, const struct page *page, const struct fault *fault);

/* Sends what was launched and installs what has arrived. True if a fetch ended. */
bool fetcher_advance(struct fetcher *fetcher);
