#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads /proc by raw system calls and on the stack, so the agent may use it. */

enum {
    PROCFS_RECORD_BYTES = 512
};

/* A number alone may come to mean another process. */
struct process_id {
    int64_t pid;
    uint64_t start_time;
};

static inline bool process_id_equal(struct process_id a, struct process_id b)
{
    return a.pid == b.pid && a.start_time == b.start_time;
}

struct procfs_stat {
    struct process_id id;
    char name[16];
    char state;
    pid_t parent;
    uint64_t flags;
    uint64_t user_time;
    uint64_t system_time;
    int cpu; /* On which it last ran. */
    uint64_t threads;
    uint64_t mapped_bytes;
    uint64_t environment_start; /* 0 in the middle of an exec, or without the right to know. */
    uint64_t environment_end;
    int wait_status; /* Of a zombie. */
};

/* A process's directory, which serves as a pidfd too, or -errno. */
int procfs_open(int64_t pid);

/* The start of a file, and a NUL. Returns its length, which is 0 after a failure. */
size_t procfs_read(int directory, const char *path, char *text, size_t size);

/* The first character of a sysctl's value, or NUL. */
char procfs_read_digit(const char *path);

/* `path` names a stat file, from `directory`. */
bool procfs_read_stat(int directory, const char *path, struct procfs_stat *stat);
bool procfs_read_stat_of(int64_t pid, struct procfs_stat *stat);
bool procfs_reread_stat(int file, struct procfs_stat *stat);

typedef void procfs_visitor(int subdirectory, void *context);

/* Calls `visit` with each subdirectory of `path` whose name is a number, open. */
void procfs_each(int directory, const char *path, procfs_visitor *visit, void *context);

/* The same for /proc, with the processes that are born meanwhile, unless their ids wrap around. */
void procfs_each_process(procfs_visitor *visit, void *context);

/*
 * Whether one of a file's records, which end in `separator`, matches. Each is cut to fit
 * PROCFS_RECORD_BYTES. `length` receives the bytes read, or -errno.
 */
bool procfs_find(int directory, const char *path, char separator,
                 bool (*matches)(const char *record, const void *context), const void *context,
                 long *length);

#define PROCFS_FILTERED "Seccomp:\t2" /* A line of a process's status. */
bool procfs_has_line(int directory, const char *path, const char *start);
bool procfs_has_seccomp_filter(void);
