#include "attach/agent/orders.h"

#include "attach/agent/noted_ranges.h"
#include "attach/agent/staging.h"
#include "contract/kernel_abi.h"
#include "contract/raw.h"

#include <errno.h>

static void (*_Atomic on_arming)(void);

void orders_listen_for_arming(void (*listener)(void))
{
    on_arming = listener;
}

int orders_register(int uffd, const void *memory, uint64_t bytes, uint64_t mode)
{
    struct uffdio_register request = {.range = {(uint64_t)memory, bytes}, .mode = mode};
    return (int)raw_syscall(SYS_ioctl, uffd, UFFDIO_REGISTER, &request);
}

/* Holes give ENOMEM and do no harm. A device that was mapped just now would end the call early. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves a range of less than 35 bits. */
void orders_advise(struct range range, int advice)
{
    long status = raw_syscall(SYS_madvise, range.start, range_bytes(range), advice);
    if ((status != -EINVAL && status != -EPERM) || range_bytes(range) <= PAGE_BYTES)
        return;
    uint64_t middle = page_floor(range.start + range_bytes(range) / 2);
    orders_advise((struct range){range.start, middle}, advice);
    orders_advise((struct range){middle, range.end}, advice);
}

void orders_fence(struct range range)
{
    raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_DONTFORK);
    raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_NOHUGEPAGE);
}

static void unshare_pages(const struct order *order)
{
    for (uint32_t i = 0; i < order->page_count; i++) {
        raw_syscall(SYS_madvise, order->homes[i], PAGE_BYTES, MADV_POPULATE_WRITE);
        /* The last owner of a huge page keeps it, mapped in small parts that no scan shows. */
        if (order->huge_bytes > 0)
            staging_split(range_of_pages(order->homes[i], 1), PAGE_BYTES);
    }
}

void orders_carry_out(const struct agent_handles *handles)
{
    struct order *order = &handles->agent_area->mailbox.order;
    switch ((enum order_kind)order->kind) {
    case ORDER_LIST:
        if (on_arming)
            on_arming();
        notes_hand_over(order);
        break;
    case ORDER_FENCE:
        for (uint32_t i = 0; i < order->range_count; i++)
            orders_fence(order->ranges[i]);
        break;
    case ORDER_UNFENCE:
        for (uint32_t i = 0; i < order->range_count; i++)
            orders_advise(order->ranges[i], MADV_DOFORK);
        break;
    case ORDER_MOVE:
        staging_move(handles);
        break;
    case ORDER_FINISH:
        staging_finish(handles);
        break;
    case ORDER_UNSHARE:
        unshare_pages(order);
        break;
    case ORDER_NONE:
        return;
    }
    order->kind = ORDER_NONE; /* Publishes the outcomes and the pages to the pager. */
}
