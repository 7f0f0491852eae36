#include "net/wire/deadline.h"

#include "base/units.h"

#include <errno.h>
#include <poll.h>

struct deadline deadline_after(uint64_t limit)
{
    struct deadline deadline = {.limit = limit, .alarm = -1};
    patience_reset(&deadline.patience);
    return deadline;
}

struct deadline deadline_on_alarm(int alarm)
{
    struct deadline deadline = deadline_after(UINT64_MAX);
    deadline.alarm = alarm;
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
    struct pollfd watched[] = {{.fd = descriptor, .events = events},
                               {.fd = deadline ? deadline->alarm : -1, .events = POLLIN}};
    for (;;) {
        int wait_ms = -1;
        if (deadline) {
            uint64_t wait = min_u64(deadline_remaining(deadline), PATIENCE_TICK_MS * MILLISECOND);
            wait_ms = (int)((wait + MILLISECOND - 1) / MILLISECOND);
        }
        int ready = poll(watched, COUNT_OF(watched), wait_ms);
        if (ready > 0)
            return watched[0].revents ? 0 : -ECANCELED;
        if (ready < 0 && errno != EINTR)
            return -errno;
        if (wait_ms == 0)
            return -ETIMEDOUT;
    }
}
