#include "attach/agent/moves.h"

#include "contract/kernel_abi.h"
#include "contract/markers.h"
#include "contract/raw.h"

#include <errno.h>

enum {
    MOST_YIELDS = 256
};

int64_t moves_under_lock(struct mailbox *mailbox, int64_t (*step)(void *), void *context,
                         uint32_t *yields)
{
    for (;; raw_syscall(SYS_sched_yield)) {
        int64_t result = -EAGAIN;
        if (move_lock_try(mailbox, MOVE_LOCK_AGENT)) {
            result = step(context);
            move_lock_release(mailbox);
        }
        if (result != -EAGAIN || (*yields)++ >= MOST_YIELDS)
            return result;
    }
}

bool moves_is_present(uint64_t address)
{
    unsigned char resident = 0;
    return raw_syscall(SYS_mincore, address, PAGE_BYTES, &resident) == 0 && (resident & 1);
}

int64_t moves_move(int uffd, uint64_t from, uint64_t to, uint32_t count)
{
    struct uffdio_move request = {
        .dst = to, .src = from, .len = count * PAGE_BYTES, .mode = UFFDIO_MOVE_MODE_DONTWAKE};
    int64_t result = raw_syscall(SYS_ioctl, uffd, UFFDIO_MOVE, &request);
    if (request.move > 0)
        return request.move / (int64_t)PAGE_BYTES;
    /* A page that moved without being reported would be lost, so a failure is checked. */
    return result != -EBUSY && result != -EINVAL && moves_is_present(to) && !moves_is_present(from)
               ? 1
               : result;
}

bool moves_mark(const struct agent_handles *handles, struct range range)
{
    bool is_sure = markers_set(handles->uffd, range) == 0;
    if (!is_sure)
        markers_force(handles->pagemap, range);
    return is_sure;
}

/* Unregistered, the discard raises no event. The program's mlockall() may have locked it. */
void moves_free(const struct agent_handles *handles, uint32_t first, uint32_t count)
{
    if (count == 0)
        return;
    struct uffdio_range slots = {(uint64_t)handles->agent_area->staging[first], count * PAGE_BYTES};
    raw_syscall(SYS_ioctl, handles->uffd, UFFDIO_UNREGISTER, &slots);
    if (raw_syscall(SYS_madvise, slots.start, slots.len, MADV_DONTNEED) < 0) {
        raw_syscall(SYS_munlock, slots.start, slots.len);
        raw_syscall(SYS_madvise, slots.start, slots.len, MADV_DONTNEED);
    }
    orders_register(handles->uffd, (void *)slots.start, slots.len, UFFDIO_REGISTER_MODE_WP);
}
