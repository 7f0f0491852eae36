#include "settings/default_budget.h"

#include "base/units.h"
#include "settings/settings.h"

#define SMALLEST_MARGIN (16 * MIB)
#define LARGEST_MARGIN GIB

uint64_t budget_margin(struct headroom_sample sample)
{
    return min_u64(max_u64(sample.limit / 16, SMALLEST_MARGIN), LARGEST_MARGIN);
}

uint64_t budget_default(struct headroom_sample sample)
{
    /* The rest is for page tables, the pager's bookkeeping, sockets and whatever is not paged. */
    uint64_t usable = sample.free - min_u64(sample.free, budget_margin(sample));
    return max_u64(page_floor(usable / 5 * 4), MIN_LOCAL_MEMORY);
}
