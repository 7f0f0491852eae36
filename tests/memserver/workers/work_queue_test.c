#include "seeded.h"
#include "workers/work_queue.h"

#include <criterion/criterion.h>
#include <string.h>

enum {
    TASKS = 200,
    MOST_WORKERS = 9,
    ORIGINS = 20
};

struct history {
    struct work_queue work_queue;
    struct task tasks[TASKS];
    bool has_begun[TASKS];
    size_t arrived;
    bool is_busy[MOST_WORKERS];
};

static bool may_serve(const struct history *history, uint32_t worker, size_t task)
{
    return history->work_queue.queueing == QUEUE_SHARED ||
           history->tasks[task].origin % history->work_queue.worker_count == worker;
}

static struct task *oldest_waiting_for(struct history *history, uint32_t worker)
{
    for (size_t i = 0; i < history->arrived; i++) {
        if (!history->has_begun[i] && may_serve(history, worker, i))
            return &history->tasks[i];
    }
    return NULL;
}

/* False unless the worker is idle, and this is the oldest task that it could take, or none is. */
static bool give(struct history *history, uint32_t worker, struct task *task)
{
    if (history->is_busy[worker] || task != oldest_waiting_for(history, worker))
        return false;
    history->is_busy[worker] = task != NULL;
    if (task)
        history->has_begun[task - history->tasks] = true;
    return true;
}

static bool step(struct history *history, struct seeded *seeded, uint64_t arrival_percent)
{
    uint32_t worker = (uint32_t)seeded_below(seeded, history->work_queue.worker_count);
    if (history->arrived < TASKS && seeded_below(seeded, 100) < arrival_percent) {
        struct task *task = &history->tasks[history->arrived++];
        task->origin = (uint32_t)seeded_below(seeded, ORIGINS);
        int chosen = work_queue_arrive(&history->work_queue, task);
        return chosen == WORK_QUEUE_QUEUED || give(history, (uint32_t)chosen, task);
    }
    if (!history->is_busy[worker])
        return true;
    history->is_busy[worker] = false;
    return give(history, worker, work_queue_next(&history->work_queue, worker));
}

static void check_history(struct seeded *seeded, enum queueing queueing)
{
    struct history history = {0};
    uint32_t workers = 1 + (uint32_t)seeded_below(seeded, MOST_WORKERS);
    uint64_t arrival_percent = 10 + seeded_below(seeded, 80);
    work_queue_init(&history.work_queue, workers, queueing);
    for (bool any_busy = false; any_busy || history.arrived < TASKS;) {
        if (!step(&history, seeded, arrival_percent))
            cr_assert_fail("a task went twice, out of turn, or to the wrong worker");
        any_busy = false;
        for (uint32_t worker = 0; worker < workers; worker++) {
            any_busy |= history.is_busy[worker];
            if (!history.is_busy[worker] && oldest_waiting_for(&history, worker))
                cr_assert_fail("a worker is idle while a task waits for it");
        }
    }
    cr_assert_null(memchr(history.has_begun, false, TASKS));
}

Test(work_queue, every_task_runs_once_in_turn_and_waits_for_no_idle_worker)
{
    struct seeded seeded = {{1, 2, 3}};
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        check_history(&seeded, QUEUE_SHARED);
        check_history(&seeded, QUEUE_PER_WORKER);
    }
}

Test(work_queue, the_last_worker_to_fall_idle_is_the_first_to_be_chosen)
{
    struct work_queue work_queue;
    struct task tasks[5] = {0};
    work_queue_init(&work_queue, 3, QUEUE_SHARED);
    for (int i = 0; i < 3; i++)
        work_queue_arrive(&work_queue, &tasks[i]);
    cr_assert_null(work_queue_next(&work_queue, 0));
    cr_assert_null(work_queue_next(&work_queue, 2));
    cr_assert_null(work_queue_next(&work_queue, 1));
    cr_assert_eq(work_queue_arrive(&work_queue, &tasks[3]), 1);
    cr_assert_eq(work_queue_arrive(&work_queue, &tasks[4]), 2);
}
