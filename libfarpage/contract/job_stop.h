#pragma once

#include "contract/ticket.h"

/*
 * Ends a whole job, so that no member acts on another's exit. The pager does it, or else the
 * launcher or a member. It is all raw system calls, so the agent may.
 */

#define AGENT_THREAD_NAME "farpage-agent"
#define PAGER_DIED_TEXT "the job's pager has died, and the far pages are lost with it"

/*
 * For a member: its other threads never run the program's code again. SIGSTOP would not let the
 * caller go on to exit with a status of its own.
 */
void job_stop_own_threads(void);

/*
 * Waits for the turn to stop the job, since two at once would freeze each other. The turn is the
 * ticket's socket name, so the pager has it for life. The caller keeps it until it exits.
 */
void job_stop_await_turn(const struct ticket *ticket);

/* Kills a pager that cannot be told, which the launcher and every agent notice. */
void job_stop_pager(const struct ticket *ticket);

/*
 * Freezes every member, those of nested jobs too, and then kills them. It spares the caller, the
 * launcher, and a first process that has stopped its own threads. It needs four descriptors.
 */
void job_stop_members(const struct ticket *ticket);
