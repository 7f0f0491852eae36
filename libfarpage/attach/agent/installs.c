#include "attach/agent/installs.h"

#include "attach/agent/moves.h"
#include "contract/kernel_abi.h"
#include "contract/markers.h"
#include "contract/raw.h"

#include <errno.h>
#include <string.h>

struct attempt {
    const struct agent_handles *handles;
    uint32_t number;
    struct inbox_run *run;
    struct range home;
    const uint8_t *bytes;
    uint32_t count;
    uint32_t first_spare;
    uint32_t filled; /* So many spares hold the run's first pages. */
    uint32_t moved;
};

static bool has_all_markers(const struct attempt *attempt)
{
    uint64_t entries[INBOX_RUN_PAGES];
    if (!markers_read(attempt->handles->pagemap, attempt->home.start, attempt->count, entries))
        return false;
    for (uint32_t i = 0; i < attempt->count; i++)
        if (markers_is_missing(entries[i]))
            return false;
    return true;
}

static void move_spares(struct attempt *attempt)
{
    const struct agent_handles *handles = attempt->handles;
    while (attempt->moved < attempt->filled) {
        int64_t moved = moves_move(
            handles->uffd,
            (uint64_t)handles->agent_area->staging[attempt->first_spare + attempt->moved],
            attempt->home.start + attempt->moved * PAGE_BYTES, attempt->filled - attempt->moved);
        if (moved < 0)
            return;
        attempt->moved += (uint32_t)moved;
    }
}

/* Returns how many of the run's pages are in place after it. */
static uint32_t copy_rest(const struct attempt *attempt)
{
    uint64_t done = attempt->moved * PAGE_BYTES;
    struct uffdio_copy copy = {.dst = attempt->home.start + done,
                               .src = (uint64_t)attempt->bytes + done,
                               .len = range_bytes(attempt->home) - done,
                               .mode = UFFDIO_COPY_MODE_DONTWAKE};
    if (copy.len > 0)
        raw_syscall(SYS_ioctl, attempt->handles->uffd, UFFDIO_COPY, &copy);
    return attempt->moved + (copy.copy > 0 ? (uint32_t)((uint64_t)copy.copy / PAGE_BYTES) : 0);
}

/* Under the move lock. False if an event is in the way, and nothing has changed. */
static bool install(struct attempt *attempt)
{
    struct inbox_run *run = attempt->run;
    if (!has_all_markers(attempt))
        return true;
    /* UFFDIO_MOVE replaces no marker. The thread may be killed at any point from here on. */
    run->unsure = true;
    int status = markers_clear(attempt->handles->uffd, attempt->home);
    if (status == -EAGAIN) {
        run->unsure = false;
        return false;
    }
    if (status == 0) {
        move_spares(attempt);
        run->reused = attempt->moved;
        run->installed = copy_rest(attempt);
    }
    struct range rest = {attempt->home.start + run->installed * PAGE_BYTES, attempt->home.end};
    run->unsure = !range_is_empty(rest) && !moves_mark(attempt->handles, rest);
    return true;
}

static void conclude(struct inbox *inbox, uint32_t number)
{
    inbox->runs[number % INBOX_RUNS].ended_at = raw_now();
    atomic_compare_exchange_strong(&inbox->concluded, &number, number + 1);
}

static int64_t install_and_conclude(void *context)
{
    struct attempt *attempt = context;
    struct inbox *inbox = &attempt->handles->agent_area->mailbox.inbox;
    /* The pager may have taken the run back. */
    if (inbox->concluded == attempt->number && !install(attempt))
        return -EAGAIN;
    conclude(inbox, attempt->number);
    return 0;
}

static bool follows_policy_of_its_own(struct range home)
{
    int mode = MPOL_BIND;
    raw_syscall(SYS_get_mempolicy, &mode, NULL, 0, home.start, MPOL_F_ADDR);
    return mode != MPOL_DEFAULT;
}

static bool lie_on(const struct attempt *attempt, uint64_t nodes)
{
    const void *pages[INBOX_RUN_PAGES];
    int found[INBOX_RUN_PAGES] = {0};
    for (uint32_t i = 0; i < attempt->filled; i++)
        pages[i] = attempt->handles->agent_area->staging[attempt->first_spare + i];
    bool all = raw_syscall(SYS_move_pages, 0, attempt->filled, pages, NULL, found, 0) == 0;
    for (uint32_t i = 0; i < attempt->filled; i++)
        all &= found[i] == __builtin_ctzll(nodes);
    return all;
}

/* A page that is moved stays on its node. Those that will not do make way for new ones. */
static void choose_spares(struct attempt *attempt)
{
    struct inbox *inbox = &attempt->handles->agent_area->mailbox.inbox;
    struct placement wanted = attempt->run->placement;
    uint32_t spares = inbox_spares(inbox);
    attempt->filled = (uint32_t)min_u64(attempt->count, spares);
    attempt->first_spare = spares - attempt->filled;
    placement_adopt(attempt->handles->placement, wanted);
    if (wanted.nodes == 0 || attempt->filled == 0 ||
        (!follows_policy_of_its_own(attempt->home) && lie_on(attempt, wanted.nodes)))
        return;
    moves_free(attempt->handles, attempt->first_spare, attempt->filled);
    inbox->spares = attempt->first_spare;
    attempt->filled = 0;
}

static void carry_out(const struct agent_handles *handles, uint32_t number)
{
    struct mailbox *mailbox = &handles->agent_area->mailbox;
    struct inbox *inbox = &mailbox->inbox;
    struct attempt attempt = {.handles = handles,
                              .number = number,
                              .run = &inbox->runs[number % INBOX_RUNS],
                              .bytes = mailbox->inbox_pages[number % INBOX_RUNS][0]};
    attempt.count = (uint32_t)min_u64(attempt.run->count, INBOX_RUN_PAGES);
    attempt.home = range_of_pages(attempt.run->home, attempt.count);
    choose_spares(&attempt);
    memcpy(handles->agent_area->staging[attempt.first_spare], attempt.bytes,
           attempt.filled * PAGE_BYTES);

    if (moves_under_lock(mailbox, install_and_conclude, &attempt, &(uint32_t){0}) < 0)
        conclude(inbox, number);
    /* Only now, so that whoever faults again finds the run concluded. */
    raw_syscall(SYS_ioctl, handles->uffd, UFFDIO_WAKE,
                (&(struct uffdio_range){attempt.home.start, range_bytes(attempt.home)}));
    if (attempt.moved == 0)
        return;
    moves_free(handles, attempt.first_spare + attempt.moved, attempt.filled - attempt.moved);
    inbox->spares = attempt.first_spare;
}

void installs_carry_out(const struct agent_handles *handles)
{
    struct inbox *inbox = &handles->agent_area->mailbox.inbox;
    /* Either the pager sees this, or the loop sees its run. */
    do {
        for (uint32_t number; (number = inbox->concluded) != inbox->posted;)
            carry_out(handles, number);
        inbox->is_announced = false;
    } while (inbox->concluded != inbox->posted);

    uint32_t spares = inbox_spares(inbox);
    if (spares > 0 && inbox->most_spares == 0) {
        moves_free(handles, 0, spares);
        inbox->spares = 0;
    }
}
