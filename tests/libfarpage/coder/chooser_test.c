#include "base/units.h"
#include "coder/chooser.h"

#include <criterion/criterion.h>

static struct chooser chooser;

/* The first trial on the GPU is slow, as it loads the kernel. */
static enum processor winner(uint64_t bytes, uint32_t wanted, uint64_t cpu_time, uint64_t gpu_time)
{
    struct contest *contest = chooser_find_contest(&chooser, bytes, wanted);
    for (int i = 0; i < CHOOSER_TRIALS; i++) {
        cr_assert_eq(contest_pick(contest), ON_CPU);
        contest_record(contest, ON_CPU, bytes, cpu_time);
        cr_assert_eq(contest_pick(contest), ON_GPU);
        contest_record(contest, ON_GPU, bytes, i == 0 ? SECOND : gpu_time);
    }
    return contest_pick(contest);
}

Test(chooser, each_size_and_amount_of_work_has_its_own_winner)
{
    cr_assert_eq(winner(8 * MIB, 2, MILLISECOND, 2 * MILLISECOND), ON_CPU);
    cr_assert_eq(winner(16 * MIB, 2, 2 * MILLISECOND, MILLISECOND), ON_GPU);
    cr_assert_eq(winner(16 * MIB, 1, MILLISECOND, 2 * MILLISECOND), ON_CPU);
    cr_assert_eq(winner(1024 * GIB, MAX_CODE_WIDTH - 1, 2 * SECOND, SECOND), ON_GPU);
    cr_assert_eq(contest_pick(chooser_find_contest(&chooser, 15 * MIB, 2)), ON_CPU);
    cr_assert_eq(contest_pick(chooser_find_contest(&chooser, 31 * MIB, 2)), ON_GPU);
}

Test(chooser, a_near_tie_goes_to_the_cpu)
{
    cr_assert_eq(winner(8 * MIB, 2, 1050 * MICROSECOND, MILLISECOND), ON_CPU);
}

Test(chooser, a_decision_lasts)
{
    cr_assert_eq(winner(8 * MIB, 2, 2 * MILLISECOND, MILLISECOND), ON_GPU);
    struct contest *contest = chooser_find_contest(&chooser, 8 * MIB, 2);
    for (int i = 0; i < 1000; i++) {
        contest_record(contest, ON_GPU, 8 * MIB, MILLISECOND);
        cr_assert_eq(contest_pick(contest), ON_GPU);
    }
}
