#include "attach/agent/staging.h"

#include "attach/agent/moves.h"
#include "contract/kernel_abi.h"
#include "contract/markers.h"
#include "contract/raw.h"
#include "contract/references.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

/* Each side writes its own before it reads the other's. */
static _Atomic uint64_t spared_start, spared_end;
static _Atomic uint32_t batches; /* Odd from a batch's first move until staging is empty again. */

struct batch {
    const struct agent_handles *handles;
    struct order *order;
    uint32_t yields;
};

static struct batch batch_of(const struct agent_handles *handles)
{
    return (struct batch){handles, &handles->agent_area->mailbox.order, 0};
}

/* The order's pages follow the spares. */
static uint32_t slot_of(const struct batch *batch, uint32_t index)
{
    return batch->order->staged_from + index;
}

static uint64_t slot_address(const struct batch *batch, uint32_t index)
{
    return (uint64_t)batch->handles->agent_area->staging[slot_of(batch, index)];
}

static void mark(const struct batch *batch, uint64_t home, uint32_t index, uint32_t count)
{
    memset(batch->order->unsure + index, !moves_mark(batch->handles, range_of_pages(home, count)),
           count);
}

typedef int64_t locked_step(const struct batch *batch, uint32_t index, uint32_t count);

struct step_call {
    locked_step *step;
    const struct batch *batch;
    uint32_t index, count;
};

static int64_t call_unless_cancelled(void *context)
{
    const struct step_call *call = context;
    return call->batch->order->cancelled ? -ECANCELED
                                         : call->step(call->batch, call->index, call->count);
}

static int64_t under_move_lock(struct batch *batch, locked_step *step, uint32_t index,
                               uint32_t count)
{
    return moves_under_lock(&batch->handles->agent_area->mailbox, call_unless_cancelled,
                            &(struct step_call){step, batch, index, count}, &batch->yields);
}

static int64_t take_out(const struct batch *batch, uint32_t index, uint32_t count)
{
    uint64_t home = batch->order->homes[index];
    int64_t moved = moves_move(batch->handles->uffd, home, slot_address(batch, index), count);
    if (moved > 0)
        mark(batch, home, index, (uint32_t)moved);
    return moved;
}

/* False if the rest of the order must be left untried. */
static bool take_run(struct batch *batch, uint32_t index, uint32_t count)
{
    for (uint32_t end = index + count, longest = count; index < end;) {
        uint32_t length = (uint32_t)min_u64(end - index, longest);
        int64_t result = under_move_lock(batch, take_out, index, length);
        /* Either may only mean that the run crosses into another mapping. */
        if ((result == -EINVAL || result == -ENOENT) && length > 1) {
            longest = 1;
            continue;
        }

        /* EFAULT is a guard region, which only an inline call can have put there unannounced. */
        uint32_t settled = result > 0 ? (uint32_t)result : 1;
        if (result > 0)
            longest = (uint32_t)min_u64(2 * (uint64_t)longest, count);
        else if (result != -EINVAL && result != -ENOENT && result != -EBUSY && result != -EFAULT)
            return false;
        memset(batch->order->outcomes + index,
               result > 0          ? MOVE_STAGED
               : result == -ENOENT ? MOVE_ABSENT
               : result == -EBUSY  ? MOVE_BUSY
                                   : MOVE_REFUSED,
               settled);
        index += settled;
    }
    return true;
}

/* Advice on a part of a huge page splits it, unless it is shared or held. */
void staging_split(struct range range, uint64_t huge_bytes)
{
    for (uint64_t at = range.start; at < range.end; at = (at / huge_bytes + 1) * huge_bytes)
        raw_syscall(SYS_madvise, at, PAGE_BYTES, MADV_COLD);
}

static bool has_huge_page(const struct batch *batch, struct range range)
{
    struct pm_scan_arg query = {.category_mask = PAGE_IS_HUGE, .return_mask = PAGE_IS_HUGE};
    return pagemap_scan(batch->handles->pagemap, range, query, &(struct page_region){0}) > 0;
}

/* UFFDIO_MOVE would split them itself, and kernels have crashed or spun in that. */
static bool has_only_small_pages(const struct batch *batch, uint32_t index, uint32_t count)
{
    struct range range = range_of_pages(batch->order->homes[index], count);
    if (batch->order->huge_bytes > 0)
        staging_split(range, batch->order->huge_bytes);
    if (batch->order->beside_hole[index] || !has_huge_page(batch, range))
        return true;
    staging_split(range, HUGE_PAGE_BYTES);
    return !has_huge_page(batch, range);
}

static int64_t move_home(const struct batch *batch, uint32_t index, uint32_t count)
{
    uint64_t home = batch->order->homes[index];
    uint64_t slot = slot_address(batch, index);
    uint64_t entry;
    bool discarded = !batch->order->unsure[index] &&
                     markers_read(batch->handles->pagemap, home, 1, &entry) &&
                     markers_is_missing(entry);
    /* This fails if a pending event is why the marker is missing. */
    int64_t result = markers_clear(batch->handles->uffd, range_of_pages(home, count));
    if (result < 0 || discarded)
        return result < 0 ? result : -EEXIST;

    result = moves_move(batch->handles->uffd, slot, home, count);
    /* Both sides must be locked, or neither. */
    if (result == -EINVAL && raw_syscall(SYS_mlock2, slot, PAGE_BYTES, MLOCK_ONFAULT) == 0) {
        result = moves_move(batch->handles->uffd, slot, home, count);
        raw_syscall(SYS_munlock, slot, PAGE_BYTES);
    }
    if (result < 0)
        mark(batch, home, index, count);
    return result;
}

static bool is_staged(const struct batch *batch, uint32_t index)
{
    return move_outcome_is_staged(batch->order->outcomes[index]);
}

/* False if the page is still in staging. */
static bool put_back(struct batch *batch, uint32_t index)
{
    if (!is_staged(batch, index))
        return true;
    int64_t result =
        batch->order->homes[index] ? under_move_lock(batch, move_home, index, 1) : -EEXIST;
    if (result == -EEXIST)
        moves_free(batch->handles, slot_of(batch, index), 1);
    batch->order->outcomes[index] = result > 0          ? MOVE_HELD
                                    : result == -EEXIST ? MOVE_ABSENT
                                    : result == -EINVAL ? MOVE_STRANDED
                                                        : MOVE_STAGED;
    return !is_staged(batch, index);
}

static long count_faults(void)
{
    struct rusage usage = {0};
    raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* The test comes first, because not every holder marks a page dirty when it writes. */
static bool copy_if_unreferenced(const struct batch *batch, uint32_t count)
{
    /* The test passes over a page that has just been swapped out, and the copy then faults. */
    for (long faults = -1; faults != count_faults();) {
        if (!references_are_absent(batch->handles->pagemap, batch->handles->agent_area->staging,
                                   slot_of(batch, count)))
            return false;
        faults = count_faults();
        for (uint32_t i = 0; i < count; i++)
            if (is_staged(batch, i))
                memcpy(batch->handles->agent_area->mailbox.pages[i],
                       (const void *)slot_address(batch, i), PAGE_BYTES);
    }
    for (uint32_t i = 0; i < count; i++)
        if (is_staged(batch, i))
            batch->order->outcomes[i] = MOVE_DONE;
    return true;
}

static void advise_staging(const struct batch *batch, int advice)
{
    raw_syscall(SYS_madvise, batch->handles->agent_area->staging,
                sizeof batch->handles->agent_area->staging, advice);
}

/* The program's mlockall() fills all of staging, which may then be one huge page. */
static bool is_filled(const struct batch *batch)
{
    return moves_is_present((uint64_t)batch->handles->agent_area->staging[STAGING_PAGES - 1]);
}

/* Keeps as spares what the inbox allows of the first `vouched` pages of staging. */
static void end_batch(const struct batch *batch, uint32_t vouched)
{
    struct inbox *inbox = &batch->handles->agent_area->mailbox.inbox;
    uint32_t kept = (uint32_t)min_u64(vouched, inbox->most_spares);
    if (kept > 0 && is_filled(batch))
        kept = 0;
    if (kept == 0 || kept < slot_of(batch, batch->order->page_count))
        moves_free(batch->handles, kept, STAGING_PAGES - kept);
    inbox->spares = kept;
    /* A spare may hold what the program keeps out of its cores. */
    batch->order->staged_from = NOT_STAGED;
    advise_staging(batch, MADV_DONTDUMP);
    batches++;
}

static void drain(struct batch *batch)
{
    uint32_t count = batch->order->page_count;
    while (count > 0 && !is_staged(batch, count - 1))
        count--;

    uint32_t first = slot_of(batch, 0);
    for (uint32_t next = 0; count > 0 && !copy_if_unreferenced(batch, count); next++) {
        if (next < count)
            next = references_find(batch->handles->uffd, batch->handles->agent_area->staging,
                                   first + next, first + count) -
                   first;
        if (next < count && put_back(batch, next))
            continue;
        /* None can be vouched for, and a thread may need any of them to end the holder's work. */
        bool emptied = true;
        for (uint32_t i = 0; i < count; i++)
            emptied &= put_back(batch, i);
        if (emptied)
            end_batch(batch, 0);
        return;
    }
    end_batch(batch,
              count > 0 ? first + count : inbox_spares(&batch->handles->agent_area->mailbox.inbox));
}

/* Frees the spares that leave no room for the order, and whatever else should not be there. */
static void begin_batch(const struct batch *batch)
{
    struct inbox *inbox = &batch->handles->agent_area->mailbox.inbox;
    uint32_t spares = inbox_spares(inbox);
    uint32_t kept = (uint32_t)min_u64(spares, STAGING_PAGES - 1 - batch->order->page_count);
    bool has_strays =
        is_filled(batch) || moves_is_present((uint64_t)batch->handles->agent_area->staging[spares]);
    if (has_strays)
        kept = 0;
    if (has_strays || kept < spares)
        moves_free(batch->handles, kept, STAGING_PAGES - kept);
    inbox->spares = kept;
    /* A core is completed with the pages that were on their way out. */
    advise_staging(batch, MADV_DODUMP);
    batch->order->staged_from = kept;
    batches |= 1;
}

void staging_spare(const struct order *order, struct range range)
{
    spared_start = range.start;
    spared_end = range.end;
    uint32_t batch = batches;
    bool is_affected = false;
    for (uint32_t i = 0; batch % 2 == 1 && !range_is_empty(range) && i < ORDER_PAGES; i++)
        is_affected |= order->homes[i] - range.start < range_bytes(range);
    while (is_affected && batches == batch)
        raw_syscall(SYS_sched_yield);
}

void staging_finish(const struct agent_handles *handles)
{
    struct batch batch = batch_of(handles);
    raw_syscall(SYS_munlock, handles->agent_area->staging, sizeof handles->agent_area->staging);
    drain(&batch);
}

void staging_move(const struct agent_handles *handles)
{
    struct batch batch = batch_of(handles);
    struct order *order = batch.order;
    /* After mlockall() both sides would be locked, and a locked page would move. */
    raw_syscall(SYS_munlock, handles->agent_area->staging, sizeof handles->agent_area->staging);
    begin_batch(&batch);

    bool going = true;
    for (uint32_t first = 0, end; going && first < order->page_count; first = end) {
        uint64_t start = order->homes[first];
        for (end = first + 1; end < order->page_count && order->homes[end] % HUGE_PAGE_BYTES != 0 &&
                              order->homes[end] == order->homes[end - 1] + PAGE_BYTES;)
            end++;
        if (start < spared_end && start + (end - first) * PAGE_BYTES > spared_start)
            continue;
        if (has_only_small_pages(&batch, first, end - first))
            going = take_run(&batch, first, end - first);
        else
            memset(order->outcomes + first, MOVE_BUSY, end - first);
    }
    batch.yields = 0;
    drain(&batch);
}
