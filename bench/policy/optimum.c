#include "simulate.h"

#include "base/stop.h"

#include <stdbool.h>
#include <stdlib.h>

/* The times at which held pages are next wanted, latest first. Those that have passed sink. */
struct schedule {
    size_t *times;
    size_t count;
};

static void push(struct schedule *schedule, size_t time)
{
    size_t at = schedule->count++;
    for (; at > 0 && schedule->times[(at - 1) / 2] < time; at = (at - 1) / 2)
        schedule->times[at] = schedule->times[(at - 1) / 2];
    schedule->times[at] = time;
}

static size_t pop_latest(struct schedule *schedule)
{
    size_t latest = schedule->times[0];
    size_t last = schedule->times[--schedule->count];
    size_t at = 0;
    for (size_t child = 1; child < schedule->count; at = child, child = 2 * at + 1) {
        child += child + 1 < schedule->count && schedule->times[child + 1] > schedule->times[child];
        if (schedule->times[child] <= last)
            break;
        schedule->times[at] = schedule->times[child];
    }
    schedule->times[at] = last;
    return latest;
}

/* For each touch, the time of its page's next one. Past the end, the time names the page. */
static size_t *find_next_touches(const struct reference_string *references)
{
    size_t *next = must_have(calloc(references->count, sizeof *next));
    size_t *upcoming = must_have(calloc(references->pages, sizeof *upcoming));
    for (size_t i = references->count; i-- > 0;) {
        uint32_t page = references->touches[i];
        next[i] = upcoming[page] ? upcoming[page] : references->count + page;
        upcoming[page] = i;
    }
    free(upcoming);
    return next;
}

uint64_t simulate_optimum(const struct reference_string *references, uint64_t capacity)
{
    size_t *next = find_next_touches(references);
    bool *held = must_have(calloc(references->pages, sizeof *held));
    struct schedule schedule = {.times = must_have(calloc(references->count, sizeof(size_t)))};
    uint64_t misses = 0;
    uint64_t room = capacity;
    for (size_t i = 0; i < references->count; i++) {
        uint32_t page = references->touches[i];
        if (!held[page]) {
            misses += i >= references->warm_up;
            if (room > 0) {
                room--;
            } else {
                size_t time = pop_latest(&schedule);
                held[time < references->count ? references->touches[time]
                                              : time - references->count] = false;
            }
            held[page] = true;
        }
        push(&schedule, next[i]);
    }
    free(schedule.times);
    free(held);
    free(next);
    return misses;
}
