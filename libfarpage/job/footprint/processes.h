#pragma once

#include "contract/ticket.h"
#include "job/footprint/estimate.h"

/*
 * The job's processes, attached or not. Only the ids that the kernel has given out since the last
 * looks are tried, so the cost does not grow with the other processes of the machine.
 */
struct processes {
    struct member *items; /* In order of pid. */
    size_t count;
    size_t capacity;
    const struct ticket *ticket;
    pid_t launcher;  /* `farpage run`, or 0. It is absent, since its memory is not the program's. */
    pid_t newest[2]; /* The machine's newest id at the last look, and at the one before. */
};

void processes_init(struct processes *processes, const struct ticket *ticket, pid_t first);

/* Finds new ones, drops those that have ended or left the job, and reads each one's status. */
void processes_refresh(struct processes *processes);

/* Reads its status again. False if it has ended. */
bool processes_read_status(const struct processes *processes, struct member *member);

/* NULL if it is not one of them. */
struct member *processes_find(const struct processes *processes, pid_t pid);

/* For one that is known to belong. Pointers to the others do not last. */
struct member *processes_add(struct processes *processes, pid_t pid);
