#include "pager/policy/page.h"

const char *page_state_name(enum page_state state)
{
    static const char *const names[PAGE_STATES] = {"untouched", "resident", "kept",    "leaving",
                                                   "inactive",  "far",      "fetching"};
    return names[state];
}
