/* Cases for counting.sh to count. */
#include <criterion/criterion.h>

static void lack_a_device(void)
{
    cr_skip_test("there is no device");
}

Test(sample, runs)
{
    cr_assert_not_null(criterion_current_test);
}

Test(sample, needs_a_device, .init = lack_a_device)
{
    cr_assert_fail("it was not skipped");
}

Test(sample, belongs_to_another_run)
{
    cr_assert_fail("it was not left out");
}
