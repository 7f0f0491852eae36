#include "pager/space/counters.h"

#include <criterion/criterion.h>
#include <math.h>

Test(counters, quantiles_are_within_four_percent)
{
    for (uint64_t fast = 1; fast < UINT64_C(1) << 50; fast += fast / 3 + 1) {
        struct counters first = {0};
        struct counters total = {0};
        counters_note_faults(&first, 98, fast);
        counters_note_faults(&total, 2, 100 * fast);
        counters_merge(&total, &first);

        cr_assert_eq(total.values[COUNT_FAULTS], 100);
        cr_assert_eq(total.values[COUNT_STALL_TIME], 298 * fast);
        cr_assert_leq(fabs((double)counters_latency_quantile(&total, 0.5) / (double)fast - 1),
                      0.04);
        cr_assert_leq(fabs((double)counters_latency_quantile(&total, 0.99) / (double)fast - 100),
                      4);
    }
}

Test(counters, no_fault_gives_no_latency)
{
    cr_assert_eq(counters_latency_quantile(&(struct counters){0}, 0.5), 0);
}
