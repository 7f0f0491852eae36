#pragma once

#include "contract/ticket.h"

/* Tells the user of members that a seccomp filter killed in a call of farpage's. */

/* Makes room for the marks in the member file, says so in the ticket, and starts watching them. */
void seccomp_watch_open(struct ticket *ticket);

/* Looks at once. `saw_sigsys`: the program's status was that of a kill by a filter. */
void seccomp_watch_check(bool saw_sigsys);
