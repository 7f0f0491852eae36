#pragma once

#include "rates.h"

#include <sys/un.h>

enum {
    MOST_JOBS = 512 /* Each may hold a descriptor. */
};

enum job_state {
    JOB_RUNNING,
    JOB_SILENT,
    JOB_UNREADABLE,
    JOB_ENDED, /* No finished job list holds one. */
};

struct watched_job {
    char socket_name[sizeof(struct sockaddr_un)];
    pid_t pid;
    pid_t pager_pid;
    uid_t uid;
    enum job_state state;
    int call; /* The connection on which its answer is due, or -1. */
    bool is_awaited;
    struct job_status job_status; /* The latest that it gave. Zeros before the first. */
    struct rates rates;           /* Since the status before that, or since its start. */
};

/* The jobs that this user may watch, in order of process id. Start it as zeros. */
struct job_list {
    pid_t wanted[MOST_JOBS]; /* None: all. */
    size_t wanted_count;
    struct watched_job *jobs[MOST_JOBS];
    size_t count;
    bool is_incomplete; /* There are more than MOST_JOBS. */
};

/* Asks every job at once, and waits `patience` at most. One that is silent is waited for once. */
int job_list_take(struct job_list *list, uint64_t patience, struct error *error);

void job_list_destroy(struct job_list *list);
