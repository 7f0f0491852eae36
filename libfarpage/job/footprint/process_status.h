#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PROCESS_NAME_BYTES = 64
};

/* From /proc/PID/status, which walks no page table and takes no lock of the process's memory. */
struct process_status {
    char name[PROCESS_NAME_BYTES]; /* Printable. */
    pid_t pid;                     /* Of the process, if a thread's status was read. */
    pid_t parent;
    bool is_stopped;
    bool has_memory; /* Not once the thread has begun to exit. */
    uint64_t threads;
    /* In bytes. A page that processes share counts in each. */
    uint64_t anonymous;
    uint64_t shared;
    uint64_t file;
    uint64_t hugetlb;
    uint64_t page_tables;
};

/* -ESRCH: there is no such process or thread. */
int process_status_read(pid_t thread, struct process_status *status);

/* The value of `line`, if it starts with `label`. Otherwise NULL. */
const char *proc_row(const char *line, const char *label);

/* The same for a size, in bytes. 0 for another row. */
uint64_t proc_row_bytes(const char *line, const char *label);
