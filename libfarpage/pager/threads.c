#include "pager/threads.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STAT_BYTES = 1024,
    STATE_FIELD = 3,
    CPU_FIELD = 39
};

/* Reads a stat file, and returns the text from one of its fields on. Empty if that fails. */
static const char *read_field(const char *path, int field, char stat[STAT_BYTES])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, stat, STAT_BYTES - 1);
    if (file >= 0)
        close(file);
    stat[length > 0 ? length : 0] = '\0';
    const char *at = strrchr(stat, ')');
    for (int passed = STATE_FIELD; at && passed <= field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static bool is_running(const char *stat_path, pid_t ignored)
{
    char stat[STAT_BYTES];
    return *read_field(stat_path, STATE_FIELD, stat) == 'R' && strtol(stat, NULL, 10) != ignored;
}

int thread_cpu(pid_t process, pid_t thread)
{
    char path[64];
    char stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, thread);
    const char *cpu = read_field(path, CPU_FIELD, stat);
    return *cpu ? (int)strtol(cpu, NULL, 10) : -1;
}

bool threads_are_running(pid_t process, pid_t ignored)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", process);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    bool any = false;
    for (size_t i = 0; i < threads.gl_pathc && !any; i++)
        any = is_running(threads.gl_pathv[i], ignored);
    globfree(&threads);
    return any;
}
