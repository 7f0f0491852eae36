#include "pager/kernel/threads.h"

#include "base/stop.h"
#include "base/units.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STAT_BYTES = 1024,
    STATE_FIELD = 3,
    FLAGS_FIELD = 9,
    USER_TIME_FIELD = 14,
    SYSTEM_TIME_FIELD = 15,
    THREADS_FIELD = 20,
    CPU_FIELD = 39,
    PF_FORKNOEXEC = 0x40
};

/* The text from one of a stat file's fields on. Empty if there is none. */
static const char *find_field(const char *stat, int field)
{
    const char *at = strrchr(stat, ')');
    for (int passed = STATE_FIELD; at && passed <= field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static const char *read_field(const char *path, int field, char stat[STAT_BYTES])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, stat, STAT_BYTES - 1);
    if (file >= 0)
        close(file);
    stat[length > 0 ? length : 0] = '\0';
    return find_field(stat, field);
}

static uint64_t time_in(const char *stat, int field)
{
    return strtoull(find_field(stat, field), NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

int thread_cpu(pid_t process, pid_t thread)
{
    char path[64];
    char stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, thread);
    const char *cpu = read_field(path, CPU_FIELD, stat);
    return *cpu ? (int)strtol(cpu, NULL, 10) : -1;
}

struct thread_time *threads_list(pid_t process, pid_t ignored, const char *states, size_t *count)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", process);
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    struct thread_time *threads = must_have(calloc(paths.gl_pathc + 1, sizeof *threads));
    *count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char stat[STAT_BYTES];
        char state = *read_field(paths.gl_pathv[i], STATE_FIELD, stat);
        pid_t id = (pid_t)strtol(stat, NULL, 10);
        if (state && strchr(states, state) && id != ignored)
            threads[(*count)++] = (struct thread_time){
                id, state, time_in(stat, USER_TIME_FIELD) + time_in(stat, SYSTEM_TIME_FIELD)};
    }
    globfree(&paths);
    return threads;
}

size_t threads_count(pid_t process, pid_t ignored, const char *states)
{
    size_t count;
    free(threads_list(process, ignored, states, &count));
    return count;
}

bool process_is_fork(pid_t process)
{
    char path[64];
    char stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    return strtoull(read_field(path, FLAGS_FIELD, stat), NULL, 10) & PF_FORKNOEXEC;
}

struct process_usage process_usage(pid_t process)
{
    char path[64];
    char stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    read_field(path, USER_TIME_FIELD, stat);
    return (struct process_usage){time_in(stat, USER_TIME_FIELD),
                                  strtoull(find_field(stat, THREADS_FIELD), NULL, 10)};
}
