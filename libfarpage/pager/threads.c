#include "pager/threads.h"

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

static bool is_in_state(const char *stat_path, pid_t ignored, const char *states)
{
    char stat[STAT_BYTES];
    char state = *read_field(stat_path, STATE_FIELD, stat);
    return state && strchr(states, state) && strtol(stat, NULL, 10) != ignored;
}

int thread_cpu(pid_t process, pid_t thread)
{
    char path[64];
    char stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, thread);
    const char *cpu = read_field(path, CPU_FIELD, stat);
    return *cpu ? (int)strtol(cpu, NULL, 10) : -1;
}

uint32_t threads_count(pid_t process, pid_t ignored, const char *states)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", process);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    uint32_t count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++)
        count += is_in_state(threads.gl_pathv[i], ignored, states);
    globfree(&threads);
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
    uint64_t ticks = strtoull(read_field(path, USER_TIME_FIELD, stat), NULL, 10);
    return (struct process_usage){ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
                                  strtoull(find_field(stat, THREADS_FIELD), NULL, 10)};
}
