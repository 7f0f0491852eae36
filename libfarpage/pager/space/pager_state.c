#include "pager/space/pager_state.h"

#include "base/stop.h"
#include "pager/space/exit_watch.h"
#include "pager/space/space.h"

#include <stdlib.h>

const struct exit_watch *_Atomic exit_watch;

struct space *pager_add_space(struct pager *pager)
{
    struct space *space = space_create(pager);
    space_retain(space);
    SCOPED_MUTEX(&pager->spaces_lock);
    space->id = ++pager->last_space_id;
    LIST_INSERT_HEAD(&pager->spaces, space, link);
    return space;
}

struct space *pager_find_space(struct pager *pager, uint64_t id)
{
    struct space *space;
    SCOPED_MUTEX(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link)
        if (space->id == id)
            break;
    if (space)
        space_retain(space);
    return space;
}

struct space **pager_list_spaces(struct pager *pager, size_t *count)
{
    struct space *space;
    size_t most = 1;
    SCOPED_MUTEX(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link)
        most++;
    struct space **spaces = must_have(calloc(most, sizeof(struct space *)));
    *count = 0;
    LIST_FOREACH (space, &pager->spaces, link) {
        if (space->life == SPACE_ATTACHED) {
            space_retain(space);
            spaces[(*count)++] = space;
        }
    }
    return spaces;
}

bool pager_has_spaces(struct pager *pager)
{
    SCOPED_MUTEX(&pager->spaces_lock);
    return !LIST_EMPTY(&pager->spaces);
}

void handlers_wake(struct pager *pager)
{
    for (uint32_t i = 0; i < pager->handler_count; i++)
        wakeup_send(&pager->handler_wakeups[i].wakeup);
}

void handlers_wake_waiting(struct pager *pager)
{
    for (uint32_t i = 0; i < pager->handler_count; i++)
        if (atomic_exchange(&pager->handler_wakeups[i].is_wanted, false))
            wakeup_send(&pager->handler_wakeups[i].wakeup);
}
