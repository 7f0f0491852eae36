#include "pager/policy/page.h"

#define TO(state) (1U << PAGE_##state)

/* Any page can be discarded. A forked child's pages start out in the state of the parent's. */
static const struct {
    const char *name;
    uint32_t moves;
} states[PAGE_STATES] = {
    [PAGE_UNTOUCHED] = {"untouched", TO(RESIDENT) | TO(KEPT) | TO(INACTIVE) | TO(FAR)},
    [PAGE_RESIDENT] = {"resident", TO(RESIDENT) | TO(KEPT) | TO(LEAVING)},
    [PAGE_KEPT] = {"kept", TO(RESIDENT) | TO(LEAVING)},
    [PAGE_LEAVING] = {"leaving", TO(RESIDENT) | TO(KEPT) | TO(INACTIVE)},
    [PAGE_INACTIVE] = {"inactive", TO(RESIDENT) | TO(KEPT) | TO(FAR)},
    [PAGE_FAR] = {"far", TO(FETCHING)},
    [PAGE_FETCHING] = {"fetching", TO(RESIDENT) | TO(KEPT) | TO(FAR)},
};

bool page_move_is_legal(enum page_state from, enum page_state to)
{
    return to == PAGE_UNTOUCHED || (states[from].moves & (1U << to)) != 0;
}

const char *page_state_name(enum page_state state)
{
    return states[state].name;
}
