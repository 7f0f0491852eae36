#include "job/footprint/sampler.h"

#include "base/clock.h"
#include "base/stop.h"
#include "pager/space/space.h"

#include <errno.h>
#include <stdlib.h>

#define MOST_CREDIT ((int64_t)(20 * MILLISECOND))
#define MOST_DEBT ((int64_t)(100 * MILLISECOND))
#define LEAST_SHARING (2 * MIB)
#define LEAST_URGENT_GROWTH (4 * MIB)

/* A walk holds up the process's mmap() calls, so walks get a small share of the time. */
enum {
    TIME_PER_WALKING = 400
};

/* Of two readings the larger holds, so that heap which came or went in between is not unpaged. */
static void add_charge(struct charge *charge, struct space *space)
{
    space_lock(space);
    uint64_t bytes = (uint64_t)space->charge * PAGE_BYTES;
    *charge = (struct charge){
        .is_attached = true,
        .is_stalled = space->eviction.stalled,
        .bytes = max_u64(charge->bytes, bytes),
        .agent_area = space->process.agent_area,
    };
    space_unlock(space);
}

static void add_charges(struct sampler *sampler)
{
    size_t count;
    struct space **spaces = pager_list_spaces(sampler->pager, &count);
    for (size_t i = 0; i < count; i++) {
        add_charge(&processes_add(&sampler->processes, spaces[i]->process.pid)->charge, spaces[i]);
        space_release(spaces[i]);
    }
    free(spaces);
}

/* A forked child has its parent's heap a moment before it has a space. */
static bool fork_is_under_way(struct pager *pager)
{
    struct space *space;
    SCOPED_MUTEX(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link)
        if (space->life == SPACE_UNBORN)
            break;
    return space != NULL;
}

struct need {
    bool is_sharing;
    bool is_stale;
    bool is_urgent; /* The job may have passed its budget with memory of no known kind. */
};

/* A change too small for a walk of its own would never be seen once the process has gone. */
static bool needs_walk(const struct member *member, pid_t exiting)
{
    return estimate_is_stale(member) ||
           (member->pid == exiting && member->status.anonymous + estimate_shared(member) >
                                          member->charge.bytes + LEAST_URGENT_GROWTH);
}

static struct need find_need(const struct sampler *sampler, pid_t exiting)
{
    struct need need = {0};
    uint64_t forked = 0, shared = 0, most_shared = 0, growth = 0, at_most = 0;
    for (size_t i = 0; i < sampler->processes.count; i++) {
        const struct member *member = &sampler->processes.items[i];
        if (member->is_absent)
            continue;
        uint64_t own_shared = estimate_shared(member) + member->status.hugetlb;
        forked += member->is_fork ? member->status.anonymous : 0;
        shared += own_shared;
        most_shared = max_u64(most_shared, own_shared);
        growth += estimate_growth(member);
        at_most += member->status.anonymous + own_shared;
        need.is_stale |= needs_walk(member, exiting);
    }
    need.is_sharing = forked + shared - most_shared >= LEAST_SHARING;
    need.is_urgent = at_most > (uint64_t)sampler->pager->budget.limit * PAGE_BYTES &&
                     growth > max_u64(LEAST_URGENT_GROWTH, sampler->footprint.unpaged / 4);
    return need;
}

struct reading {
    struct member before;
    int status;
    struct resident resident;
};

static void take_reading(struct sampler *sampler, const struct reading *reading, bool is_sharing,
                         bool is_forking)
{
    struct member *member = processes_find(&sampler->processes, reading->before.pid);
    const struct member *parent = processes_find(&sampler->processes, member->status.parent);
    /* It is being attached, or its agent has ended before its memory. */
    member->is_absent |= !member->charge.is_attached && reading->resident.has_mailbox;
    if (member->is_absent || reading->before.charge.agent_area != member->charge.agent_area ||
        (is_forking && member->is_fork && !member->charge.is_attached && parent &&
         parent->charge.is_attached))
        return;
    if (reading->status == 0 || reading->status == -EACCES)
        estimate_take_walk(member, &reading->before,
                           reading->status == 0 ? &reading->resident : NULL, is_sharing);
}

/* Parts of shared pages add up only among processes that are walked together and outlive that. */
static void walk(struct sampler *sampler, bool is_sharing, pid_t exiting)
{
    struct processes *processes = &sampler->processes;
    struct reading *readings = must_have(calloc(processes->count, sizeof *readings));
    size_t count = 0;
    for (size_t i = 0; i < processes->count; i++) {
        const struct member *member = &processes->items[i];
        if (member->is_absent || !(is_sharing || needs_walk(member, exiting)))
            continue;
        struct reading *reading = &readings[count++];
        reading->before = *member;
        reading->status =
            resident_read(member->thread, member->charge.agent_area, &reading->resident);
    }
    for (size_t i = 0; i < count; i++)
        processes_read_status(processes, processes_find(processes, readings[i].before.pid));
    bool is_forking = fork_is_under_way(sampler->pager);
    add_charges(sampler);
    for (size_t i = 0; i < count; i++)
        take_reading(sampler, &readings[i], is_sharing, is_forking);
    free(readings);
}

static uint64_t bytes_in(const struct process_status *status)
{
    return status->anonymous + status->shared + status->hugetlb + status->page_tables;
}

static void add_up(struct sampler *sampler)
{
    struct footprint *sum = &sampler->footprint;
    *sum = (struct footprint){0};
    sampler->paged = 0;
    uint64_t most_shared = 0, shared_hugetlb = 0;
    bool has_fork = false;
    for (size_t i = 0; i < sampler->processes.count; i++) {
        struct member *member = &sampler->processes.items[i];
        member->portion = member->is_absent ? (struct portion){0} : estimate_portion(member);
        sampler->paged += member->portion.paged;
        for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
            sum->kinds[kind] += member->portion.kinds[kind];
        if (member->is_absent)
            continue;
        has_fork |= member->is_fork && member->charge.is_attached;
        most_shared = max_u64(most_shared, estimate_shared(member));
        shared_hugetlb = max_u64(shared_hugetlb, member->walk.shared_hugetlb);
    }
    sampler->copied = has_fork ? sampler->paged : 0;
    /* All that one process maps is the job's, whoever else maps it too. */
    sum->kinds[UNPAGED_SHARED] = max_u64(sum->kinds[UNPAGED_SHARED], most_shared);
    sum->kinds[UNPAGED_HUGETLB] += shared_hugetlb;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        sum->unpaged += sum->kinds[kind];

    struct process_status own;
    process_status_read(sampler->processes.ticket->pager_pid, &own);
    const struct member *launcher =
        processes_find(&sampler->processes, sampler->processes.launcher);
    sum->pager = bytes_in(&own) + (launcher ? bytes_in(&launcher->status) : 0);
    sum->total = sampler->paged + sum->unpaged + sum->pager;
}

void sampler_sample(struct sampler *sampler, pid_t exiting)
{
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t now = clock_now();
    sampler->walk_credit += (int64_t)((now - sampler->sampled_at) / TIME_PER_WALKING);
    if (sampler->walk_credit > MOST_CREDIT)
        sampler->walk_credit = MOST_CREDIT;
    sampler->sampled_at = now;

    for (size_t i = 0; i < sampler->processes.count; i++)
        sampler->processes.items[i].charge = (struct charge){0};
    add_charges(sampler);
    processes_refresh(&sampler->processes);
    add_charges(sampler);

    struct need need = find_need(sampler, exiting);
    uint64_t walking = 0;
    if ((need.is_stale || need.is_sharing) &&
        sampler->walk_credit > (exiting || need.is_urgent ? -MOST_DEBT : 0)) {
        uint64_t walk_start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        walk(sampler, need.is_sharing, exiting);
        walking = clock_read(CLOCK_THREAD_CPUTIME_ID) - walk_start;
        sampler->walk_credit -= (int64_t)walking;
    }
    add_up(sampler);
    sampler->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start - walking;
}

void sampler_init(struct sampler *sampler, const struct job *job)
{
    *sampler = (struct sampler){.pager = job->pager, .sampled_at = clock_now()};
    processes_init(&sampler->processes, &job->ticket, job->first_process);
    add_up(sampler);
}
