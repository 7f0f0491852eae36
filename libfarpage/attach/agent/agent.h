#pragma once

#include "base/error.h"
#include "contract/mailbox.h"
#include "contract/ticket.h"

/*
 * The thread that takes pages out of this process for the pager. libc does not know of it, so it
 * keeps no program from exiting. Its descriptors are its own, out of the program's reach.
 *
 * Call these one at a time, with all signals blocked.
 */

/* Attaches the process. A forked child passes the connection of its fork, and others -1. */
int agent_start(const struct ticket *ticket, int connection, struct agent_area **agent_area,
                struct error *error);

/* Call it as the process starts. The agent will run on any CPU that the caller may use now. */
void agent_note_cpus(void);

/* In a child that was not followed, where something else may take the agent area's address. */
void agent_disown(void);

enum {
    AGENT_MOST_PROBES = 2
};

/* Starts so many threads at once, and ends them. -EAGAIN: a limit leaves no room for them. */
int agent_probe_threads(uint32_t threads);

/* Runs on the agent's thread, which has no TLS. */
typedef long agent_task(const void *argument);

/* Leaves a task for the agent to run once woken, and waits for its result. */
void agent_post_task(agent_task *task, const void *argument);
long agent_await_task(void);

/* Ends the process if the thread that waits for this task is its last but for the agent. */
struct thread_exit {
    int status;
    bool presumed_last; /* It decides where there is no /proc to count them in. */
};
agent_task agent_exit_if_last;

/*
 * Leaves the process with one thread for a while. The task fails unless the caller is the only
 * other one. `successor` is a ticket that names the listening socket for agent_restart().
 */
agent_task agent_leave;
void agent_await_end_of(long thread);
int agent_restart(int listener);

pid_t agent_thread(void);
