#include "pager/space/budget.h"

#include "base/units.h"
#include "pager/policy/budget_split.h"
#include "settings/default_budget.h"
#include "settings/settings.h"

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t process_limit(const struct budget *budget)
{
    return budget->limit - (budget->paging ? budget->overhead + budget->store : 0);
}

void budget_charge(struct budget *budget, int64_t pages)
{
    /* First, or another thread could take the room that this frees and count both. */
    int64_t unshared = atomic_fetch_add(&budget->unshared, pages) + pages;
    budget_charge_shared(budget, pages);
    int64_t peak = budget->peak;
    while (unshared > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, unshared))
        ;
}

void budget_charge_shared(struct budget *budget, int64_t pages)
{
    budget->charged += pages;
    if (pages < 0)
        budget->released -= pages;
}

int64_t budget_strict_room(const struct budget *budget)
{
    return process_limit(budget) - budget->charged;
}

static int64_t overdraft_limit(const struct budget *budget)
{
    int64_t limit = process_limit(budget);
    return larger(limit, budget->stuck + limit / 5);
}

int64_t budget_room(const struct budget *budget)
{
    return overdraft_limit(budget) - budget->charged;
}

void budget_claim(struct budget *budget, struct claim *claim, int64_t pages)
{
    int64_t ahead = atomic_fetch_add(&budget->charged, pages);
    budget->claimed += pages;
    *claim = (struct claim){pages, ahead + budget->released};
}

bool budget_claim_is_granted(const struct budget *budget, const struct claim *claim)
{
    /*
     * A charge that comes and goes counts as released but makes no room, and a page may bring
     * others with it. So grants stop where the pages in use are over by more than one fault brings.
     */
    int64_t room = budget_room(budget);
    return claim->pages > 0 && room + budget->claimed > -LONGEST_FILL &&
           (room >= 0 || overdraft_limit(budget) + budget->released > claim->first_at);
}

void budget_claim_use(struct budget *budget, struct claim *claim)
{
    budget->claimed--;
    budget->charged--;
    claim->pages--;
    claim->first_at++;
}

void budget_claim_drop(struct budget *budget, struct claim *claim)
{
    budget->claimed -= claim->pages;
    budget_charge_shared(budget, -claim->pages);
    claim->pages = 0;
}

void budget_adapt(struct budget *budget, struct headroom_sample sample)
{
    int64_t spare = ((int64_t)sample.free - (int64_t)budget_margin(sample)) / (int64_t)PAGE_BYTES;
    int64_t in_use = budget->limit - budget_strict_room(budget);
    int64_t smallest = larger(MIN_LOCAL_MEMORY / PAGE_BYTES, 2 * budget->overhead);
    int64_t limit = larger(in_use + spare, smallest);
    budget->limit = limit < budget->granted ? limit : budget->granted;
}
