#include "pager/threads.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_running(const char *stat_path, pid_t ignored)
{
    char stat[128] = "";
    FILE *file = fopen(stat_path, "re");
    if (!file)
        return false;
    size_t length = fread(stat, 1, sizeof stat - 1, file);
    fclose(file);
    const char *name_end = memrchr(stat, ')', length);
    return name_end && strncmp(name_end, ") R", 3) == 0 && strtol(stat, NULL, 10) != ignored;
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
