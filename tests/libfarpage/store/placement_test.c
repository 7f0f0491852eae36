#include "base/units.h"
#include "store/tier/placement.h"

#include <criterion/criterion.h>

static void fill(struct candidate *candidates, uint64_t eligible, int chunks)
{
    for (; chunks > 0; chunks--) {
        struct candidate *chosen = &candidates[placement_choose(candidates, eligible, 0)];
        chosen->held += MIB;
        chosen->room -= MIB;
    }
}

Test(placement, servers_fill_in_step_with_their_room)
{
    struct candidate candidates[] = {{.host = 0, .room = GIB}, {.host = 1, .room = 3 * GIB}};
    fill(candidates, 3, 400);
    cr_assert_float_eq((double)candidates[0].held / MIB, 100, 1);
}

Test(placement, a_server_with_more_jobs_gets_less)
{
    struct candidate candidates[] = {{.host = 0, .jobs = 3, .room = GIB},
                                     {.host = 1, .jobs = 1, .room = GIB}};
    fill(candidates, 3, 400);
    cr_assert_float_eq((double)candidates[0].held / MIB, 100, 1);
}

Test(placement, another_host_comes_before_more_room)
{
    const struct candidate candidates[] = {
        {.host = 0, .room = GIB}, {.host = 0, .room = GIB}, {.host = 2, .held = GIB, .room = MIB}};
    cr_assert_eq(placement_choose(candidates, 7, 1), 2);
    cr_assert_eq(placement_choose(candidates, 7, 5), 1);
    cr_assert_eq(placement_choose(candidates, 7, 7), -1);
    cr_assert_eq(placement_choose(candidates, 3, 1), 1);
}

Test(placement, servers_in_bad_penalty_are_the_last_resort)
{
    const struct candidate candidates[] = {
        {.host = 0, .penalty = PENALTY_DRAINING, .room = GIB},
        {.host = 1, .penalty = PENALTY_DISTRUSTED, .room = GIB},
        {.host = 2, .held = GIB, .room = MIB},
    };
    cr_assert_eq(placement_choose(candidates, 7, 0), 2);
    cr_assert_eq(placement_choose(candidates, 7, 4), 1);
    cr_assert_eq(placement_choose(candidates, 7, 6), 0);
}
