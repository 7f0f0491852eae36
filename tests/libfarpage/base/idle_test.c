#include "base/idle.h"
#include "base/units.h"

#include <criterion/criterion.h>

/* Whether `count` yields of `length`, each `gap` after the last, make the thread stop polling. */
static bool feels_crowded(uint32_t count, uint64_t length, uint64_t gap)
{
    struct idle idle = {0};
    uint64_t now = 1000 * SECOND;
    for (uint32_t i = 0; i < count; i++) {
        now += gap + length;
        idle_note_yield(&idle, now - length, now);
    }
    return idle.crowded_until > now;
}

Test(idle, slow_yields_in_a_row_mean_a_crowd_however_slow_they_are)
{
    cr_expect(feels_crowded(9, 2 * MILLISECOND, 20 * MICROSECOND));
    for (uint64_t length = 5 * MILLISECOND; length < 2 * SECOND; length *= 2)
        cr_expect(feels_crowded(4, length, 20 * MICROSECOND), "yields of %llu ms",
                  (unsigned long long)(length / MILLISECOND));
}

Test(idle, quick_yields_and_rare_long_ones_do_not)
{
    cr_expect_not(feels_crowded(10000, 50 * MICROSECOND, 0));
    cr_expect_not(feels_crowded(1, SECOND, 0));
    cr_expect_not(feels_crowded(1000, 50 * MILLISECOND, 10 * MILLISECOND));
}
