#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * How a thread waits for its next request. Waking a sleeping thread on another core costs several
 * times what a fault does, so it polls briefly first, unless that would take a core from others.
 * One per thread, zero-initialised.
 */
struct idle {
    bool never_pins;  /* Set it for a thread whose affinity is not farpage's to change. */
    bool is_ahead;    /* Its work is queued for another thread, which needs the core more. */
    bool awaits_disk; /* A read takes about as long as the usual polling, so it polls for longer. */
    uint64_t last_work;
    uint64_t losing_since;
    uint64_t lost; /* To other programs, in yields since then. */
    uint64_t crowded_until;
    uint64_t roams_until;
    uint64_t joined_at; /* 0: the thread may run on all of `own_cpus`. */
    cpu_set_t own_cpus;
};

/* Has the scheduler run the calling thread promptly when it wakes, for the same share of CPU. */
void idle_prefer_short_turns(void);

/* Has it run, for good, only where a core would be idle. False if that is refused. */
bool idle_take_only_spare_time(void);

void idle_note_work(struct idle *idle);

/* Call when there was nothing to do. True: it has yielded, look again. False: go to sleep. */
bool idle_keep_polling(struct idle *idle);

/* Its verdict on a yield: enough slow ones close together mean that the machine is crowded. */
void idle_note_yield(struct idle *idle, uint64_t began, uint64_t ended);

/*
 * On a crowded machine a thread does best on its requester's CPU, where the two take turns and
 * compete with one other program, not two. When this is true, find that CPU and join it.
 */
bool idle_wants_requesters_cpu(const struct idle *idle);
void idle_join_cpu(struct idle *idle, int cpu);
