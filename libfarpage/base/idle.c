#include "base/idle.h"

#include "base/clock.h"
#include "base/units.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Under any default slice. A much shorter one shares the cores unevenly among many jobs. */
#define SHORT_TURN (500 * MICROSECOND)
#define SHORTEST_TURN (100 * MICROSECOND)
#define POLL_TIME (100 * MICROSECOND)
#define DISK_POLL_TIME MILLISECOND
#define SLOW_YIELD MILLISECOND
#define LONGEST_SLICE (5 * MILLISECOND)
#define CROWDING_PERIOD (24 * MILLISECOND)
#define REJOIN_INTERVAL (5 * MILLISECOND)
#define CROWDED_TIME (500 * MILLISECOND)
#define STAY_TIME (50 * MILLISECOND)
#define ROAM_TIME (5 * MILLISECOND)

/* libc has this struct only since 2.41. Kernels before 6.12 ignore the slice. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
};

static struct scheduling set_slice(uint64_t slice)
{
    struct scheduling attributes = {0};
    syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0);
    attributes.slice = slice;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    return attributes;
}

void idle_prefer_short_turns(void)
{
    set_slice(SHORT_TURN);
}

/* The shorter its slice, the sooner it gets to end on a busy core. */
bool idle_take_only_spare_time(void)
{
    struct scheduling attributes = set_slice(SHORTEST_TURN);
    attributes.policy = SCHED_IDLE;
    attributes.priority = 0;
    return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
}

void idle_note_work(struct idle *idle)
{
    idle->last_work = clock_now();
}

static void leave_cpu(struct idle *idle)
{
    if (idle->joined_at != 0)
        sched_setaffinity(0, sizeof idle->own_cpus, &idle->own_cpus);
    idle->joined_at = 0;
}

/*
 * A polling thread serves faults a sixth faster if the scheduler does not move it about. So it
 * stays put, but roams now and then, which lets two that share a core be parted.
 */
static void stay_put(struct idle *idle, uint64_t now)
{
    if (idle->joined_at == 0 && now >= idle->roams_until) {
        idle_join_cpu(idle, sched_getcpu());
    } else if (idle->joined_at != 0 && now - idle->joined_at > STAY_TIME) {
        leave_cpu(idle);
        idle->roams_until = now + ROAM_TIME;
    }
}

void idle_note_yield(struct idle *idle, uint64_t began, uint64_t ended)
{
    if (ended - began < SLOW_YIELD)
        return;
    if (began - idle->losing_since > CROWDING_PERIOD) {
        idle->losing_since = began;
        idle->lost = 0;
    }
    /* One long loss may be the hypervisor's doing. Blocking on an idle machine is far slower. */
    uint64_t counted = min_u64(ended - began, LONGEST_SLICE);
    idle->lost += counted;
    /* The rest must not use up the window, or the worst crowding would never be noticed. */
    idle->losing_since += ended - began - counted;
    if (idle->lost > CROWDING_PERIOD * 2 / 3)
        idle->crowded_until = ended + CROWDED_TIME;
}

bool idle_keep_polling(struct idle *idle)
{
    uint64_t before = clock_now();
    if (before < idle->crowded_until)
        return false;
    if (idle->is_ahead ||
        before - idle->last_work > (idle->awaits_disk ? DISK_POLL_TIME : POLL_TIME)) {
        leave_cpu(idle);
        return false;
    }
    if (!idle->never_pins)
        stay_put(idle, before);

    sched_yield();
    idle_note_yield(idle, before, clock_now());
    return true;
}

bool idle_wants_requesters_cpu(const struct idle *idle)
{
    return idle->last_work < idle->crowded_until &&
           idle->last_work > idle->joined_at + REJOIN_INTERVAL;
}

void idle_join_cpu(struct idle *idle, int cpu)
{
    if (idle->joined_at == 0 && sched_getaffinity(0, sizeof idle->own_cpus, &idle->own_cpus) != 0)
        return;
    idle->joined_at = idle->last_work;
    if (cpu < 0 || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &idle->own_cpus))
        return;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}
