#include "net/deadline.h"

#include "base/units.h"

#include <errno.h>
#include <poll.h>

struct deadline deadline_after(uint64_t limit)
{
    struct deadline deadline = {.limit = limit};
    patience_reset(&deadline.patience);
    return deadline;
}

uint64_t deadline_remaining(struct deadline *deadline)
{
    if (patience_exhausted(&deadline->patience, deadline->limit))
        return 0;
    return deadline->limit - deadline->patience.waited;
}

void deadline_charge(struct deadline *deadline, const struct deadline *step)
{
    deadline->patience.waited += step->patience.waited;
    deadline->patience.checked_at = step->patience.checked_at;
}

int deadline_poll(struct deadline *deadline, int descriptor, short events)
{
    for (;;) {
        int wait_ms = -1;
        if (deadline) {
            uint64_t wait = min_u64(deadline_remaining(deadline), PATIENCE_TICK_MS * MILLISECOND);
            wait_ms = (int)((wait + MILLISECOND - 1) / MILLISECOND);
        }
        int ready = poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, wait_ms);
        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return -errno;
        if (wait_ms == 0)
            return -ETIMEDOUT;
    }
}
