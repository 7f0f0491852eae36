#include "pager/fault/placer.h"

#include "base/clock.h"
#include "base/stop.h"
#include "pager/kernel/thread_placement.h"
#include "pager/kernel/threads.h"

#include <numa.h>
#include <sched.h>
#include <stdlib.h>

enum {
    KNOWN_THREADS = 1024,
    REST_PER_READING = 32,
};

/* Nothing tells of a thread that moves, or sets its policy by an inline call. */
#define TRUSTED_FOR (10 * MILLISECOND)

struct known_threads {
    int node_of_cpu[CPU_SETSIZE];
    uint64_t rests_until;
    struct known_thread {
        uint64_t space_id;
        pid_t id;
        uint32_t policy_changes;
        uint64_t read_at;
        struct placement placement;
    } threads[KNOWN_THREADS];
};

void placer_open(struct placer *placer)
{
    if (numa_num_task_nodes() <= 1 || numa_available() < 0)
        return;
    placer->known = must_have(calloc(1, sizeof *placer->known));
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        placer->known->node_of_cpu[cpu] = numa_node_of_cpu(cpu);
}

/* The main thread stands in for one of another process, or one with another namespace's number. */
static struct placement look_up(const struct known_threads *known, pid_t process, pid_t thread)
{
    int cpu = thread_cpu(process, thread);
    if (cpu < 0)
        cpu = thread_cpu(process, thread = process);
    return thread_placement_read(process, thread,
                                 cpu >= 0 && cpu < CPU_SETSIZE ? known->node_of_cpu[cpu] : -1);
}

void placer_follow(struct placer *placer, const struct space *space, const struct fault *fault)
{
    struct known_threads *known = placer->known;
    if (!known)
        return;
    struct known_thread *thread = &known->threads[(uint32_t)fault->thread % KNOWN_THREADS];
    uint32_t changes = space->process.mailbox->policy_changes;
    uint64_t now = clock_now();
    bool is_known = thread->space_id == space->id && thread->id == fault->thread &&
                    thread->policy_changes == changes;
    if (!is_known || (now > thread->read_at + TRUSTED_FOR && now > known->rests_until)) {
        *thread = (struct known_thread){space->id, fault->thread, changes, now,
                                        look_up(known, space->process.pid, fault->thread)};
        known->rests_until = now + REST_PER_READING * (clock_now() - now);
    }
    placement_adopt(&placer->current, thread->placement);
}
