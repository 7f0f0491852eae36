/* The simulation against queueing theory. Times are in mean service times. */
#include "queues/simulation.h"

#include <criterion/criterion.h>
#include <math.h>

#define LOAD 0.7

static struct scenario scenario(enum queueing queueing, uint32_t workers, enum service service)
{
    return (struct scenario){queueing, workers, service, .requests = 200000, .seed = 1};
}

static struct response_time run(struct scenario given, double load)
{
    return simulate_queues(&given, load);
}

static void expect_near(double found, double theory, double tolerance)
{
    cr_expect_leq(fabs(found / theory - 1), tolerance, "%f, and in theory %f", found, theory);
}

/* The chance of waiting in M/M/c. */
static double erlang_c(uint32_t workers, double load)
{
    double blocked = 1;
    for (uint32_t i = 1; i <= workers; i++)
        blocked = load * workers * blocked / (i + load * workers * blocked);
    return blocked / (1 - load * (1 - blocked));
}

/* The mean wait in M/G/1. */
static double pollaczek_khinchine(double load, double mean_square)
{
    return load * mean_square / (2 * (1 - load));
}

Test(simulation, a_queue_for_each_worker_is_m_m_1)
{
    struct response_time found = run(scenario(QUEUE_PER_WORKER, 16, SERVICE_EXPONENTIAL), LOAD);
    expect_near(found.mean, 1 / (1 - LOAD), 0.04);
    expect_near(found.p99, log(100) / (1 - LOAD), 0.08);
}

Test(simulation, the_shared_queue_is_m_m_c)
{
    for (uint32_t workers = 1; workers <= 16; workers *= 4) {
        double wait = erlang_c(workers, LOAD) / (workers * (1 - LOAD));
        expect_near(run(scenario(QUEUE_SHARED, workers, SERVICE_EXPONENTIAL), LOAD).mean, 1 + wait,
                    0.04);
    }
}

Test(simulation, other_service_times_follow_m_g_1)
{
    expect_near(run(scenario(QUEUE_SHARED, 1, SERVICE_FIXED), LOAD).mean,
                1 + pollaczek_khinchine(LOAD, 1), 0.04);
    expect_near(run(scenario(QUEUE_SHARED, 1, SERVICE_UNIFORM), LOAD).mean,
                1 + pollaczek_khinchine(LOAD, 4.0 / 3), 0.04);

    double quick = 1 / 1.99;
    expect_near(run(scenario(QUEUE_SHARED, 1, SERVICE_ONE_SLOW), 0.3).mean,
                quick + pollaczek_khinchine(0.3, (0.99 + 0.01 * 100 * 100) * quick * quick), 0.1);

    struct scenario half_fixed = scenario(QUEUE_SHARED, 1, SERVICE_EXPONENTIAL);
    half_fixed.fixed_share = 0.5;
    expect_near(run(half_fixed, LOAD).mean, 1 + pollaczek_khinchine(LOAD, 1.25), 0.04);
}

Test(simulation, heavy_tailed_service_has_a_mean_of_one)
{
    expect_near(run(scenario(QUEUE_SHARED, 16, SERVICE_HEAVY_TAILED), 0.01).mean, 1, 0.04);
}

Test(simulation, finds_the_load_at_which_m_m_1_meets_a_limit)
{
    struct scenario single = scenario(QUEUE_SHARED, 1, SERVICE_EXPONENTIAL);
    expect_near(simulate_highest_load(&single, 10), 1 - log(100) / 10, 0.04);
    single.requests = 10000;
    cr_expect_eq(simulate_highest_load(&single, 2), 0);
}
