/*
 * usage: peak-memory OUTPUT_FILE COMMAND...
 *
 * Runs COMMAND, and writes the peak of the anonymous and shared memory of all its descendants
 * together, in bytes. As a subreaper it also sees the pager, which leaves its parent. It returns
 * with the status of COMMAND when the last descendant has ended.
 */

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_PROCESSES = 65536,
    SAMPLE_INTERVAL_NS = 20000000,
    STATUS_OWN_FAILURE = 125
};

struct process {
    pid_t pid;
    pid_t parent;
};

static struct process processes[MAX_PROCESSES];

_Noreturn static void fail(const char *what)
{
    fprintf(stderr, "peak-memory: %s: %s\n", what, strerror(errno));
    exit(STATUS_OWN_FAILURE);
}

static FILE *open_proc_file(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static pid_t parent_of(pid_t pid)
{
    FILE *file = open_proc_file(pid, "stat");
    if (!file)
        return 0;
    char line[256];
    /* The line goes "PID (NAME) STATE PARENT", and the name may hold anything. */
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static size_t list_processes(void)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        fail("/proc");
    size_t count = 0;
    const struct dirent *entry;
    while (count < MAX_PROCESSES && (entry = readdir(directory))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            processes[count++] = (struct process){.pid = pid, .parent = parent_of(pid)};
    }
    closedir(directory);
    return count;
}

static uint64_t field_bytes(const char *line, const char *name)
{
    size_t length = strlen(name);
    return strncmp(line, name, length) == 0 ? strtoull(line + length, NULL, 10) * 1024 : 0;
}

/* A process that has just ended holds nothing. */
static uint64_t bytes_held_by(pid_t pid)
{
    FILE *file = open_proc_file(pid, "smaps_rollup");
    if (!file)
        return 0;
    uint64_t bytes = 0;
    char line[256];
    while (fgets(line, sizeof line, file))
        bytes += field_bytes(line, "Pss_Anon:") + field_bytes(line, "Pss_Shmem:");
    fclose(file);
    return bytes;
}

/* Processes with one address space, as after vfork, each report all of it. */
static bool share_address_space(pid_t first, pid_t second)
{
    return syscall(SYS_kcmp, first, second, KCMP_VM, 0, 0) == 0;
}

static uint64_t bytes_held_by_descendants(void)
{
    static pid_t family[MAX_PROCESSES + 1];
    size_t count = list_processes();
    size_t members = 0;
    uint64_t bytes = 0;

    family[members++] = getpid();
    for (size_t next = 0; next < members; next++) {
        for (size_t i = 0; i < count; i++) {
            if (processes[i].parent != family[next])
                continue;
            family[members++] = processes[i].pid;
            if (!share_address_space(processes[i].pid, family[next]))
                bytes += bytes_held_by(processes[i].pid);
        }
    }
    return bytes;
}

static pid_t start(char **command)
{
    pid_t pid = fork();
    if (pid < 0)
        fail("fork");
    if (pid == 0) {
        execvp(command[0], command);
        fail(command[0]);
    }
    return pid;
}

/* Returns false once no descendant is left. */
static bool reap(pid_t command, int *command_status)
{
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (ended == command)
            *command_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return ended == 0;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: peak-memory OUTPUT_FILE COMMAND...\n", stderr);
        return STATUS_OWN_FAILURE;
    }
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        fail("prctl");

    pid_t command = start(argv + 2);
    int status = STATUS_OWN_FAILURE;
    uint64_t peak = 0;
    while (reap(command, &status)) {
        uint64_t bytes = bytes_held_by_descendants();
        if (bytes > peak)
            peak = bytes;
        nanosleep(&(struct timespec){.tv_nsec = SAMPLE_INTERVAL_NS}, NULL);
    }

    FILE *output = fopen(argv[1], "we");
    if (!output || fprintf(output, "%" PRIu64 "\n", peak) < 0 || fclose(output) != 0)
        fail(argv[1]);
    return status;
}
