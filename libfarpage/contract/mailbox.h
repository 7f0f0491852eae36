#pragma once

#include "contract/range_set.h"
#include "contract/raw.h"

#include <linux/mempolicy.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    ORDER_PAGES = 256,
    STAGING_PAGES = HUGE_PAGE_BYTES / PAGE_BYTES,
    INBOX_RUNS = 4,
    INBOX_RUN_PAGES = 128,
    PLACEMENT_NODES = 64,
    DOORBELLS = 512,
    MOVE_LOCK_SPINS = 128,
    STOP_MESSAGE_BYTES = 1024
};

/* What a thread of the program asks of the pager. */
enum request_kind {
    REQUEST_NONE,
    REQUEST_CHARGE,   /* `writable` has left the bounds that the pager set. */
    REQUEST_ARM,      /* Its notes are full. */
    REQUEST_COVER,    /* Page this range. */
    REQUEST_REMAPPED, /* mremap() or shmat() has returned this range. It may not be paged. */
    REQUEST_REFENCE, /* MADV_HUGEPAGE has undone the fence. The caller renews it if `must_fence`. */
    REQUEST_DONTFORK,     /* The program itself keeps this range from its children. */
    REQUEST_DOFORK,       /* It no longer does. */
    REQUEST_PIN,          /* Never evict these pages. */
    REQUEST_SETTLE,       /* Nothing, but like every request it returns once no event is pending. */
    REQUEST_WAKE_AGENT,   /* Send the agent a MIRROR message. */
    REQUEST_NEW_AGENT,    /* The start of the range is its thread's id. */
    REQUEST_CORE_SETUP,   /* The working directory, the root or the limit on cores has changed. */
    REQUEST_FIND_TOUCHED, /* Raise the start to the first page that the pager knows of. */
    REQUEST_TOUCH,        /* Bring these pages in, whatever their protection. */
    REQUEST_GIVE_UP,      /* Bring every page back, and take none from now on. */
    REQUEST_PREFETCH,     /* This and the rest are the hints of farpage.h. */
    REQUEST_EVICT,
    REQUEST_KEEP,
    REQUEST_RELEASE,
};

struct request {
    _Atomic uint32_t kind; /* The pager answers by setting it to REQUEST_NONE. */
    struct range range;
    /* Part of the answer. `armed` will not do: it is set before the pager looks for the program's
     * own MADV_DONTFORK, and a fence that came in between would be taken for that. */
    uint32_t must_fence;
    struct keep_answer {
        uint32_t refused;
        uint64_t allowed_bytes; /* To the whole job. */
    } keep;
};

/* What the pager asks of the agent. */
enum order_kind {
    ORDER_NONE,
    ORDER_LIST,    /* Give up some of the ranges that the hooks have noted, and note no more. */
    ORDER_MOVE,    /* Take the pages at `homes` out, into `pages`. */
    ORDER_FINISH,  /* Go on with those that are still staged. A home of 0 has been discarded. */
    ORDER_UNSHARE, /* Give the process its own copy of pages that a fork shared. */
    /* MADV_NOHUGEPAGE, and MADV_DONTFORK so that a child that is not followed reads no zeros. */
    ORDER_FENCE,
    ORDER_UNFENCE, /* MADV_DOFORK. */
};

enum move_outcome {
    MOVE_UNTRIED,
    MOVE_DONE,
    MOVE_ABSENT,
    MOVE_BUSY,     /* Shared by a fork, or pinned. */
    MOVE_REFUSED,  /* Not writable, or locked. */
    MOVE_HELD,     /* The kernel refers to it, so it has gone back. */
    MOVE_STAGED,   /* It should go back, but a layout event is in the way. */
    MOVE_STRANDED, /* It should go back, but its home is no longer writable. */
};

static inline bool move_outcome_is_staged(enum move_outcome outcome)
{
    return outcome == MOVE_STAGED || outcome == MOVE_STRANDED;
}

#define NOT_STAGED UINT32_MAX

struct order {
    _Atomic uint32_t kind;      /* The agent answers by setting it to ORDER_NONE. */
    _Atomic uint32_t cancelled; /* Set and read under the move lock. */
    uint32_t huge_bytes;        /* The least size of the process's huge pages. 0: it has none. */
    uint32_t are_pins;          /* ORDER_LIST: the ranges must stay local. */
    uint32_t range_count;
    uint32_t page_count;
    uint32_t staged_from; /* Where in staging its first page goes, or NOT_STAGED. */
    struct range ranges[ORDER_PAGES];
    uint64_t homes[ORDER_PAGES];
    uint8_t outcomes[ORDER_PAGES];
    /* A far page shares its 2 MiB, which are thus no huge page. */
    uint8_t beside_hole[ORDER_PAGES];
    /* Its marker was set while an event was pending, so a remap may have left it behind. Set under
     * the move lock. */
    uint8_t unsure[ORDER_PAGES];
};

/* Where new pages are to lie, as for set_mempolicy(). No nodes: the machine leaves no choice. */
struct placement {
    uint64_t nodes;
    int32_t mode;
};

/* Makes it the calling thread's policy, unless `*current` shows that it is. */
static inline void placement_adopt(struct placement *current, struct placement wanted)
{
    if (wanted.nodes == current->nodes && wanted.mode == current->mode)
        return;
    *current = wanted;
    if (raw_syscall(SYS_set_mempolicy, wanted.mode, &wanted.nodes, PLACEMENT_NODES + 1) < 0)
        raw_syscall(SYS_set_mempolicy, MPOL_DEFAULT);
}

/* Neighbouring pages for the agent to install. It sets all but the first three. */
struct inbox_run {
    uint64_t home;
    uint32_t count;
    struct placement placement; /* Of one node at most. */
    uint32_t installed;         /* From the first on. */
    uint32_t reused;
    uint32_t unsure; /* As in an order, for those that were not installed. */
    uint64_t ended_at;
};

/* A ring of runs. The pager takes them back by advancing `concluded` under the move lock. */
struct inbox {
    _Atomic uint32_t posted, concluded;
    _Atomic uint32_t is_announced; /* The agent will look again without another message. */
    /* Evicted pages that nothing refers to, which the agent keeps at the start of staging. */
    _Atomic uint32_t spares, most_spares;
    struct inbox_run runs[INBOX_RUNS];
};

/* The last page of staging stays a hole, for the test for references. */
static inline uint32_t inbox_spares(const struct inbox *inbox)
{
    return (uint32_t)min_u64(inbox->spares, STAGING_PAGES - 1);
}

/*
 * UFFDIO_MOVE takes whatever is at an address, and refuses only while a layout event is unread.
 * So the agent moves, and the pager reads and applies events, each only while holding the move
 * lock.
 */
enum move_lock {
    MOVE_LOCK_FREE,
    MOVE_LOCK_AGENT,
    MOVE_LOCK_PAGER
};

/* Shared between one process and the pager. */
struct mailbox {
    alignas(64) _Atomic uint32_t move_lock;
    _Atomic uint32_t pager_wants_move_lock;
    alignas(64) _Atomic uint32_t armed; /* The process must report its advice from now on. */
    _Atomic uint32_t registered;        /* Its noted ranges are, so events tell of them. */
    /*
     * Until it is armed, the process counts its writable pages, and requests only when they are
     * fewer than `floor` or more than `allowance`. Each side writes its own before it reads the
     * other's.
     */
    _Atomic uint64_t writable, floor, allowance;
    _Atomic uint32_t policy_changes; /* Counts its calls of set_mempolicy(). */
    _Atomic uint32_t frozen;         /* For a fork. It is a futex. */
    _Atomic uint32_t large_unmaps;   /* Counts those that could have been a malloc arena's. */
    /* No page can be installed while an event is pending, and they have been coming without a
     * break. Whoever is about to raise another makes a REQUEST_SETTLE first. */
    _Atomic uint32_t starving;
    _Atomic uint32_t throttle_asked; /* The agent has yet to deal with a THROTTLE message. */
    _Atomic uint32_t paused; /* Those that it signals rest until no event is pending, no longer. */
    /* No hook follows its forks, so they must get all but its regions, which it fences itself. */
    _Atomic uint32_t unhooked;
    uint64_t space_id;
    uint64_t core_tag; /* The agent keeps it in its GS base, where a core file shows it. */
    alignas(64) struct request request;
    alignas(64) struct order order;
    alignas(64) struct inbox inbox;
    /* Why the pager stopped the job, and whether it could tell the user itself. */
    _Atomic uint32_t explained;
    char stop_message[STOP_MESSAGE_BYTES];
    alignas(PAGE_BYTES) uint8_t pages[ORDER_PAGES][PAGE_BYTES];
    uint8_t inbox_pages[INBOX_RUNS][INBOX_RUN_PAGES][PAGE_BYTES];
};

#define LARGE_UNMAP_BYTES (64 * MIB)

/* All that farpage maps into an attached process. */
struct agent_area {
    struct mailbox mailbox;
    uint8_t staging[STAGING_PAGES][PAGE_BYTES]; /* Aligned as a huge page is. */
    /* The program's threads own no descriptor of ours. They alert the pager by faulting here. */
    uint8_t doorbells[DOORBELLS][PAGE_BYTES];
};

/* Waits a few microseconds at most. The agent, which comes again and again, lets the pager by. */
static inline bool move_lock_try(struct mailbox *mailbox, enum move_lock who)
{
    if (who == MOVE_LOCK_PAGER)
        mailbox->pager_wants_move_lock = true;
    bool entered = false;
    for (int spins = 0; !entered && spins < MOVE_LOCK_SPINS; spins++) {
        uint32_t open = MOVE_LOCK_FREE;
        bool gives_way =
            who == MOVE_LOCK_AGENT && mailbox->pager_wants_move_lock && spins < MOVE_LOCK_SPINS / 2;
        entered = !gives_way && mailbox->move_lock == MOVE_LOCK_FREE &&
                  atomic_compare_exchange_strong(&mailbox->move_lock, &open, who);
        if (!entered)
            __builtin_ia32_pause();
    }
    if (who == MOVE_LOCK_PAGER)
        mailbox->pager_wants_move_lock = false;
    return entered;
}

static inline void move_lock_release(struct mailbox *mailbox)
{
    atomic_store(&mailbox->move_lock, MOVE_LOCK_FREE);
}
