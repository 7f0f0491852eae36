#include "base/clock.h"
#include "base/units.h"
#include "latch.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SUBMITTERS = 4,
    BURSTS = 150,
    LONGEST_BURST = 7
};

TestSuite(workers, .timeout = 120);

struct errand {
    struct task task;
    _Atomic int runs;
    pid_t thread;
    sem_t done;
};

static void note_run(struct task *task)
{
    struct errand *errand = (struct errand *)task;
    errand->runs++;
    errand->thread = gettid();
    sem_post(&errand->done);
}

static void submit(struct errand *errand, struct workers *workers, uint32_t origin)
{
    *errand = (struct errand){.task = {.run = note_run, .origin = origin}};
    sem_init(&errand->done, 0, 0);
    workers_submit(workers, &errand->task);
}

static void await(struct errand *errand)
{
    TEMP_FAILURE_RETRY(sem_wait(&errand->done));
}

static struct workers *start(uint32_t count, enum queueing queueing)
{
    struct workers *workers;
    struct error error;
    cr_assert_eq(workers_start(count, queueing, &workers, &error), 0, "%s", error.text);
    return workers;
}

Test(workers, a_blocked_task_holds_up_no_other_in_the_shared_queue)
{
    static struct latch latch;
    static struct errand errands[10];
    struct workers *workers = start(2, QUEUE_SHARED);
    latch_hold(&latch, workers, 0);
    for (uint32_t i = 0; i < COUNT_OF(errands); i++)
        submit(&errands[i], workers, i / 2);
    for (uint32_t i = 0; i < COUNT_OF(errands); i++) {
        await(&errands[i]);
        cr_assert_eq(errands[i].runs, 1);
    }
}

Test(workers, a_blocked_task_holds_up_its_workers_own_queue)
{
    static struct latch latch;
    static struct errand behind;
    static struct errand beside;
    struct workers *workers = start(2, QUEUE_PER_WORKER);
    latch_hold(&latch, workers, workers_new_origin(workers));
    uint32_t second = workers_new_origin(workers);
    submit(&behind, workers, workers_new_origin(workers));
    submit(&beside, workers, second);
    await(&beside);
    cr_assert_eq(behind.runs, 0);
    latch_open(&latch);
    await(&behind);
    cr_assert_neq(behind.thread, beside.thread);
}

struct submitter {
    pthread_t thread;
    struct workers *workers;
    struct errand errands[BURSTS][LONGEST_BURST];
};

static size_t burst_length(size_t burst)
{
    return 1 + burst % LONGEST_BURST;
}

/* The pauses catch workers polling, falling asleep, and asleep. */
static void *submit_bursts(void *argument)
{
    struct submitter *submitter = argument;
    for (size_t burst = 0; burst < BURSTS; burst++) {
        for (size_t i = 0; i < burst_length(burst); i++)
            submit(&submitter->errands[burst][i], submitter->workers, (uint32_t)(burst + i / 2));
        for (size_t i = 0; i < burst_length(burst); i++)
            await(&submitter->errands[burst][i]);
        clock_sleep(burst * 2 * MICROSECOND);
    }
    return NULL;
}

Test(workers, no_wake_up_is_lost_among_many_submitters)
{
    static struct submitter submitters[2][SUBMITTERS];
    for (enum queueing queueing = QUEUE_SHARED; queueing <= QUEUE_PER_WORKER; queueing++) {
        struct workers *workers = start(3, queueing);
        struct submitter *each = submitters[queueing];
        for (size_t i = 0; i < SUBMITTERS; i++) {
            each[i].workers = workers;
            cr_assert_eq(pthread_create(&each[i].thread, NULL, submit_bursts, &each[i]), 0);
        }
        size_t wrong = 0;
        for (size_t i = 0; i < SUBMITTERS; i++) {
            pthread_join(each[i].thread, NULL);
            for (size_t burst = 0; burst < BURSTS; burst++)
                for (size_t j = 0; j < burst_length(burst); j++)
                    wrong += each[i].errands[burst][j].runs != 1;
        }
        cr_assert_eq(wrong, 0);
    }
}

static bool is_asleep(pid_t thread)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(text, "re");
    cr_assert(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") S ") != NULL;
}

Test(workers, an_idle_worker_goes_to_sleep)
{
    static struct errand errand;
    submit(&errand, start(2, QUEUE_SHARED), 0);
    await(&errand);
    for (uint64_t since = clock_now(); !is_asleep(errand.thread); clock_sleep(MILLISECOND))
        cr_assert_lt(clock_now() - since, 60 * SECOND, "it keeps polling");
}
