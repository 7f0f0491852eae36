#include "base/units.h"
#include "pager/policy/budget_split.h"
#include "pager/space/budget.h"
#include "pattern.h"
#include "settings/default_budget.h"
#include "settings/settings.h"

#include <criterion/criterion.h>

static const int64_t pages_per_mib = MIB / PAGE_BYTES;

Test(budget, sets_its_overhead_aside_only_once_paging_starts)
{
    struct budget budget = {.granted = 1000, .limit = 1000, .overhead = 100};
    budget_charge(&budget, 950);
    cr_assert_eq(budget_room(&budget), 50);
    budget.paging = true;
    cr_assert_eq(budget_room(&budget), -50);
    budget_charge(&budget, -500);
    cr_assert_eq(budget.peak, 950);
}

Test(budget, overdraws_only_when_stuck_pages_crowd_it)
{
    struct budget budget = {.granted = 1000, .limit = 1000, .charged = 1000, .stuck = 700};
    cr_assert_eq(budget_room(&budget), 0);
    budget.stuck = 1000;
    cr_assert_eq(budget_room(&budget), 200);
    cr_assert_eq(budget_strict_room(&budget), 0);
}

static int64_t use_granted(struct budget *budget, struct claim *claim)
{
    int64_t used = 0;
    for (; budget_claim_is_granted(budget, claim); used++) {
        budget_charge(budget, 1);
        budget_claim_use(budget, claim);
    }
    return used;
}

Test(budget, grants_claims_in_the_order_that_they_came)
{
    struct budget budget = {.granted = 1000, .limit = 1000, .charged = 1010};
    struct claim first, second;
    budget_claim(&budget, &first, 4);
    budget_claim(&budget, &second, 4);
    budget_charge(&budget, -13);
    cr_assert(budget_claim_is_granted(&budget, &first));
    cr_assert_not(budget_claim_is_granted(&budget, &second));

    /* The second waits for room alone, and not for the first to use its own. */
    budget_charge(&budget, -3);
    cr_assert_eq(use_granted(&budget, &second), 2);
    budget_claim_drop(&budget, &first);
    cr_assert_eq(use_granted(&budget, &second), 2);
    cr_assert_eq(budget_room(&budget), 2);
}

Test(budget, charges_that_come_and_go_let_no_claim_overdraw_it_far)
{
    struct budget budget = {.granted = 1000, .limit = 1000, .charged = 1000};
    struct claim claim = {0};
    int64_t used = 0;
    for (int round = 0; round < 1000; round++) {
        if (claim.pages == 0)
            budget_claim(&budget, &claim, 8);
        budget_charge(&budget, 5000);
        budget_charge(&budget, -5000);
        used += use_granted(&budget, &claim);
    }
    cr_assert_leq(used, LONGEST_FILL);
}

Test(budget, claims_neither_overdraw_it_nor_lose_what_was_granted)
{
    enum {
        LIMIT = 64,
        OWNERS = 5
    };
    struct budget budget = {.granted = LIMIT, .limit = LIMIT};
    struct claim claims[OWNERS] = {0};
    bool was_granted[OWNERS] = {0};
    int64_t used = 0;
    for (uint64_t step = 0, seed = 1; step < 100000; step++) {
        uint64_t choice = pattern_random(&seed);
        struct claim *claim = &claims[choice % OWNERS];
        bool is_granted = budget_claim_is_granted(&budget, claim);
        cr_assert(is_granted || !was_granted[choice % OWNERS]);
        if (choice / OWNERS % 4 == 0 && budget.unshared > 0)
            budget_charge(&budget, -1);
        else if (is_granted)
            used += use_granted(&budget, claim);
        else if (budget_room(&budget) > 0)
            budget_charge(&budget, 1);
        else if (claim->pages == 0)
            budget_claim(&budget, claim, 1 + (int64_t)(choice >> 62));
        was_granted[choice % OWNERS] = budget_claim_is_granted(&budget, claim);
    }
    cr_assert_eq(budget.peak, LIMIT);
    cr_assert_gt(used, 10000);
}

Test(budget, default_leaves_a_margin_under_any_limit)
{
    for (uint64_t limit = 64 * MIB; limit < 4096 * GIB; limit += limit / 3) {
        struct headroom_sample sample = {limit, limit - 8 * MIB};
        uint64_t budget = budget_default(sample);
        cr_assert(budget >= MIN_LOCAL_MEMORY && budget >= limit / 2 - 8 * MIB);
        cr_assert_leq(budget + budget_margin(sample), sample.free);
    }
    cr_assert_eq(budget_default((struct headroom_sample){GIB, 0}), MIN_LOCAL_MEMORY);
}

Test(budget, default_shrinks_under_pressure_and_recovers)
{
    int64_t granted = 100 * pages_per_mib;
    struct budget budget = {.granted = granted, .limit = granted, .charged = granted};
    struct headroom_sample sample = {.limit = 200 * MIB};

    sample.free = budget_margin(sample) - 10 * MIB;
    budget_adapt(&budget, sample);
    cr_assert_eq(budget_room(&budget), -10 * pages_per_mib);
    sample.free = 90 * MIB;
    budget_adapt(&budget, sample);
    cr_assert_eq(budget.limit, granted);
}
