#pragma once

#include "base/mutex.h"
#include "contract/mailbox.h"
#include "pager/kernel/fork_grace.h"
#include "pager/kernel/uffd.h"
#include "pager/policy/page_out.h"
#include "pager/space/displaced.h"
#include "pager/space/inbox.h"
#include "pager/space/pager_state.h"

#include <sys/types.h>

/* The pager's handles on an attached process. Descriptors that it lacks are -1. */
struct process {
    pid_t pid;
    pid_t agent_tid; /* As the process's own namespace numbers it. */
    int socket;
    int uffd;
    int smaps;
    int pagemap;
    struct mailbox *mailbox;
    uint64_t agent_area; /* The address of its struct agent_area. */
};

enum space_life {
    SPACE_UNBORN,
    SPACE_ATTACHED,
    SPACE_ORPHANED, /* Its agent has gone. Its memory may outlast that, and is still served. */
    SPACE_GONE,
};

enum space_phase {
    PHASE_UNARMED, /* Nothing is registered, and all writable bytes are charged. */
    PHASE_LISTING, /* The agent is handing over the ranges. */
    PHASE_ARMING,  /* Faults may come, but nothing may be evicted yet. */
    PHASE_ARMED,
};

enum {
    FAULTS_READ_AT_ONCE = 64
};

struct fault {
    uint64_t address;
    uint64_t seen_at;
    bool write;
    pid_t thread;
};

/* The order that the agent has, and the pages that wait for the next. */
struct eviction {
    enum order_kind kind;
    bool unsent;   /* The message that announces the order has yet to be sent. */
    bool given_up; /* No page is taken any more. */
    bool staged;   /* Some victims are in staging, and must leave or go back. */
    uint32_t stranded_orders;
    bool second_try;
    bool retrying; /* The victims were KEPT. */
    uint64_t retries_due;
    struct fork_grace grace;
    bool forking; /* A fork waits for the order to end, so no more pages are taken. */
    uint32_t count;
    struct victim victims[ORDER_PAGES];
    uint64_t not_before;
    uint64_t blocked_since; /* When it was last found able to take an order. 0: it is now. */
    bool stalled;           /* Blocked for so long that the job does not count on it. */
    bool stopped; /* Stalled with its whole process, so that faults are those of others. */
    uint64_t kept_retried_at;
};

/* The hint that a call waits for. */
struct hint {
    enum request_kind kind; /* REQUEST_NONE between hints. */
    struct range whole;
    struct range rest;  /* What has yet to be seen to. */
    uint64_t allowance; /* The pages that it may still bring in, or try again to evict. */
    bool evicting;      /* The reclaimer has yet to finish. */
};

/*
 * One process's paged memory. All but `id`, `link` and `life` is under its lock, which also makes
 * one step of checking a page's state and installing the page, as far as layout events can tell.
 *
 * `pages.counts` matches the table and the held remaps together. The budget holds `reserved`, the
 * inbox and the pages in charged states. Every page in the table lies in `ranges`.
 */
struct space {
    struct pager *pager;
    uint64_t id;
    LIST_ENTRY(space) link;
    _Atomic uint32_t references;
    _Atomic enum space_life life;
    struct mutex lock;
    struct process process;

    struct range_set ranges;              /* Registered, as far as events and calls have told. */
    struct range_set listed, listed_pins; /* In PHASE_LISTING. */
    struct range_set unfenced; /* Addresses that await an ORDER_FENCE, or ORDER_UNFENCE. */
    struct range_set dontfork; /* By the program's own wish, paged or not, once armed. */
    int64_t reserved;
    int64_t charge;     /* All that the budget holds for it. */
    int64_t inherited;  /* Up to this much of that is taken to be shared with its parent. */
    struct claim claim; /* Its turn, when room is short. The budget holds this too. */
    uint64_t claimed_at;

    enum space_phase phase;
    bool arming_pass_holds; /* Nothing has been remapped since the last pass. */
    bool may_be_huge;

    struct page_set pages;
    struct eviction eviction;
    struct inbox_state inbox;
    struct hint hint;
    uint64_t validate_at;
    uint64_t orphan_check_at; /* The reclaimer's own. */

    struct held_remap *held;
    struct displaced displaced;
    bool next_event_is_alone; /* No other thread is in a call that it may have overtaken. */
    bool next_caller_is_paused;
    bool has_paused_callers;
    bool frozen;              /* For a fork: nothing is read, installed or evicted. */
    struct late_remaps *late; /* The fork that wants to hear of remaps. */

    uint64_t recorded_user_time; /* The recorder's own, and not under the lock. */
    uint64_t starving_until;
    uint64_t throttled_at;
    uint64_t awaits_throttle_until; /* No event is read before the agent has signalled callers. */
    pid_t last_faulter;
    bool unread; /* The descriptor may hold more messages. */
    struct fault *faults;
    size_t fault_count;
    size_t fault_capacity;
};

struct space *space_create(struct pager *pager);
void space_retain(struct space *space);
void space_release(struct space *space);
void space_lock(struct space *space);
void space_unlock(struct space *space);
bool space_memory_has_gone(const struct space *space);

/*
 * Serving a fault allocates nothing: it draws on spare parts. This replaces them, so call it once
 * the faulting thread is running again.
 */
void space_provision(struct space *space);

/* Takes references to a page's slot and frame, for a copy of its entry. */
void space_retain_contents(struct space *space, const struct page *page);
void space_drop_slot(struct space *space, struct page *page);

/* A LEAVING page has been discarded or remapped, so the agent must not use its address. */
void space_cancel_order(struct space *space);

/* Forgets a range of the space's table or of a held one. */
void space_discard(struct space *space, struct page_table *table, struct range range);

/* Takes in the pages of `range` that the process has, and the table lacks. */
void space_adopt(struct space *space, struct range range);

/* Forgets every page that does not lie in `ranges`. */
void space_discard_unranged(struct space *space);

/* Charges, or gives back, pages that are in no table. */
void space_charge(struct space *space, int64_t pages);

/* Sets the pages that are charged ahead of their use. */
void space_reserve(struct space *space, int64_t pages);

/* Whether pages may come in now. */
bool space_has_room(const struct space *space);

/* The same for a page that a thread waits for. If not, the space queues for its turn. */
bool space_ask_room(struct space *space);

/* Gives back what is left of a turn that nobody has come for. */
void space_expire_claim(struct space *space, uint64_t now);

uint64_t space_charged(const struct space *space);
struct range space_agent_area(const struct space *space);

/* Whether events have left something to decide once none is pending. */
static inline bool space_is_unsettled(const struct space *space)
{
    return space->held || space->displaced.ranges.count > 0 || space->displaced.doubted.count > 0 ||
           space->inbox.unsure.count > 0 || space->inbox.to_mark.count > 0 ||
           space->has_paused_callers;
}

/* Aborts unless the invariants above hold. It walks the whole table. */
void space_validate(const struct space *space);
