#pragma once

#include "contract/ticket.h"
#include "job/state/command_line.h"
#include "pager/pager.h"

/* What the pager's process keeps beside the pager itself. */
struct job {
    struct settings settings;
    struct ticket ticket;
    struct pager *pager;
    pid_t first_process;
    char command[COMMAND_BYTES];
    int device; /* Lent to each agent, which may have lost the right to open it. */
};
