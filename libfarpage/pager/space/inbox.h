#pragma once

#include "contract/mailbox.h"

/*
 * Long runs of fetched pages are installed by the agent, in the pages that eviction has left it.
 * That spares freeing, allocating and charging each. They stay FETCHING until they are collected.
 */
struct inbox_state {
    uint32_t collected, posted;
    struct posted_run {
        struct range home;
        uint64_t posted_at;
        uint64_t waiters, waiting_since_sum;
    } runs[INBOX_RUNS];
    int64_t charge; /* For the inbox's pages and the spares. It is open once that is whole. */
    uint64_t used_at;
    uint64_t not_before;
    uint64_t waits, wait_time; /* Of faults that are over, until a handler counts them. */
    /* A run that failed may lack its markers. Those that a remap has moved need them again. */
    struct range_set unsure, to_mark;
};

struct space;
struct page;

/*
 * Offers the FETCHING pages of `home`, and returns how many, from the first, the agent now has.
 * Waiters for them may be added afterwards.
 */
uint32_t inbox_post(struct space *space, struct range home, const uint8_t *bytes,
                    struct placement placement);

bool inbox_has_page(const struct page *page);

/* Notes that faults wait for the run that has this page. */
void inbox_add_waiters(struct space *space, const struct page *page, uint64_t count,
                       uint64_t waiting_since_sum);

/* Takes in the runs that the agent has concluded. */
void inbox_collect(struct space *space);

/* Under the move lock: takes back every run, if one lies in `range`. Their pages are far again. */
void inbox_recall_locked(struct space *space, struct range range);

/* The same for all. False if the agent is in the midst of one. */
bool inbox_recall(struct space *space);

void inbox_follow_remap(struct space *space, struct range from, uint64_t to);

/* No event is pending. False if markers could not be set yet. */
bool inbox_settle(struct space *space);

/* Takes back what the agent leaves lying, and closes an idle inbox. True while it has runs. */
bool inbox_maintain(struct space *space, uint64_t now);

/* The process has gone. */
void inbox_clear(struct space *space);
