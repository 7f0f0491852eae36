#pragma once

#include "contract/mailbox.h"

/*
 * No page can be installed or moved while a layout event is under way, and inline calls in a loop
 * leave no gap between them. This makes the threads that raise them rest. It also keeps one whose
 * event has overtaken another's from making its next call. Only for the agent.
 */

/* Call it as the agent starts. A later chroot then takes nothing away. */
void throttle_open(void);

void throttle_callers(struct mailbox *mailbox);
