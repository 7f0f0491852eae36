#pragma once

#include "pager/space/space.h"

/* For one who needs the pages of a process after its exit. */
struct exit_watch {
    /* The space lives. `changed`: the process has just changed where or whether it dumps core. */
    void (*alive)(struct space *space, bool changed);
    /* These pages have been installed, and the pager is about to let go of its copy. */
    void (*installed)(struct space *space, struct range range, const uint8_t *bytes);
    /* The space is GONE. It keeps its pages, and this is asked again, until the answer is true. */
    bool (*may_free)(struct space *space);
};

/* NULL, or set before the first space is attached. */
extern const struct exit_watch *_Atomic exit_watch;
