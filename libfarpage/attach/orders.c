#include "attach/orders.h"

#include "contract/kernel_abi.h"
#include "contract/raw.h"

#include <errno.h>
#include <string.h>

/* The pager reads an event within microseconds. If it does not, it can give the order again. */
enum {
    MOST_YIELDS = 256
};

struct mover {
    struct window *window;
    int uffd;
    uint32_t yields;
};

int orders_register(int uffd, const void *memory, uint64_t bytes, uint64_t mode)
{
    struct uffdio_register request = {.range = {(uint64_t)memory, bytes}, .mode = mode};
    return (int)raw_syscall(SYS_ioctl, uffd, UFFDIO_REGISTER, &request);
}

void orders_fence(struct range range)
{
    raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_DONTFORK);
    raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_NOHUGEPAGE);
}

/* Unregistered, the discard raises no event. The program's mlockall() may have locked it. */
static void empty_staging(struct window *window, int uffd)
{
    struct uffdio_range staging = {(uint64_t)window->staging, sizeof window->staging};
    raw_syscall(SYS_ioctl, uffd, UFFDIO_UNREGISTER, &staging);
    if (raw_syscall(SYS_madvise, staging.start, staging.len, MADV_DONTNEED) < 0) {
        raw_syscall(SYS_munlock, staging.start, staging.len);
        raw_syscall(SYS_madvise, staging.start, staging.len, MADV_DONTNEED);
    }
    orders_register(uffd, window->staging, sizeof window->staging, UFFDIO_REGISTER_MODE_WP);
}

static bool is_present(uint64_t address)
{
    unsigned char resident = 0;
    return raw_syscall(SYS_mincore, address, PAGE_BYTES, &resident) == 0 && (resident & 1);
}

/* Returns the pages moved, or -errno if there were none. */
static int64_t move_under_gate(struct mover *mover, uint64_t from, uint32_t index, uint32_t count)
{
    struct mailbox *mailbox = &mover->window->mailbox;
    if (!gate_try_enter(mailbox, GATE_AGENT))
        return -EAGAIN;

    int64_t result = -ECANCELED;
    if (!mailbox->order.cancelled) {
        struct uffdio_move move = {
            .dst = (uint64_t)mover->window->staging[index],
            .src = from,
            .len = count * PAGE_BYTES,
            .mode = UFFDIO_MOVE_MODE_DONTWAKE,
        };
        result = raw_syscall(SYS_ioctl, mover->uffd, UFFDIO_MOVE, &move);
        if (move.move > 0)
            result = move.move / (int64_t)PAGE_BYTES;
        /* A page that left without being reported would be lost, so a failure is checked. */
        else if (result != -EBUSY && result != -EINVAL && is_present(move.dst) && !is_present(from))
            result = 1;
    }
    gate_leave(mailbox);
    return result;
}

/* False if the rest of the order must be left untried. */
static bool move_range(struct mover *mover, uint64_t from, uint32_t index, uint32_t count)
{
    uint8_t *outcomes = mover->window->mailbox.order.outcomes;
    for (uint32_t end = index + count, longest = count; index < end;) {
        uint32_t length = (uint32_t)min_u64(end - index, longest);
        int64_t result = move_under_gate(mover, from, index, length);
        if (result == -EAGAIN && mover->yields++ < MOST_YIELDS) {
            raw_syscall(SYS_sched_yield);
            continue;
        }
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
        memset(outcomes + index,
               result > 0          ? MOVE_DONE
               : result == -ENOENT ? MOVE_ABSENT
               : result == -EBUSY  ? MOVE_BUSY
                                   : MOVE_REFUSED,
               settled);
        index += settled;
        from += settled * PAGE_BYTES;
    }
    return true;
}

static void move_pages(struct window *window, int uffd)
{
    struct mailbox *mailbox = &window->mailbox;
    struct mover mover = {.window = window, .uffd = uffd};
    /* After mlockall() both sides would be locked, and a locked page would move. */
    raw_syscall(SYS_munlock, window->staging, sizeof window->staging);
    if (is_present((uint64_t)window->staging))
        empty_staging(window, uffd);

    uint32_t total = 0;
    bool going = true;
    for (uint32_t i = 0; going && i < mailbox->order.range_count; i++) {
        struct range range = mailbox->order.ranges[i];
        uint32_t count = (uint32_t)(range_bytes(range) / PAGE_BYTES);
        /* Advice on a part of a huge page splits it, which UFFDIO_MOVE has not always survived. */
        if (mailbox->order.may_be_huge)
            raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_COLD);
        going = move_range(&mover, range.start, total, count);
        total += count;
    }
    for (uint32_t i = 0; i < total; i++)
        if (mailbox->order.outcomes[i] == MOVE_DONE)
            memcpy(mailbox->pages[i], window->staging[i], PAGE_BYTES);
    mailbox->order.kind = ORDER_COPIED;
    empty_staging(window, uffd);
}

void orders_carry_out(struct window *window, int uffd)
{
    struct order *order = &window->mailbox.order;
    enum order_kind kind = order->kind;
    if (kind == ORDER_MOVE)
        move_pages(window, uffd);
    for (uint32_t i = 0; kind == ORDER_FENCE && i < order->range_count; i++)
        orders_fence(order->ranges[i]);
    for (uint32_t i = 0; kind == ORDER_UNSHARE && i < order->range_count; i++)
        raw_syscall(SYS_madvise, order->ranges[i].start, range_bytes(order->ranges[i]),
                    MADV_POPULATE_WRITE);
    order->kind = ORDER_NONE; /* Publishes the outcomes and the pages to the pager. */
}
