#include "spawn.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Most of srun's flags are variables too, and sbatch sets them to the shape of the whole job. */
static bool is_passed_on(const char *entry)
{
    static const char *const ways_to_the_cluster[] = {
        "SLURM_CONF", "SLURM_JWT=", "SLURM_SACK_", "SLURM_WORKING_CLUSTER=", "SLURM_CLUSTER_NAME="};
    static const char *const withheld[] = {"SLURM_",
                                           "SRUN_",
                                           "SCONTROL_",
                                           "LD_PRELOAD=",
                                           "FARPAGE_MEMSERVER_KEY_FILE=",
                                           "FARPAGE_MEMSERVER_NO_AUTH="};
    for (size_t i = 0; i < COUNT_OF(ways_to_the_cluster); i++)
        if (starts_with(entry, ways_to_the_cluster[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (starts_with(entry, withheld[i]))
            return false;
    return true;
}

__attribute__((noreturn)) static void become(const char *const *command, int output)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (is_passed_on(*entry))
            *kept++ = *entry;
    *kept = NULL;
    dup2(output, STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    execvp(command[0], (char *const *)command);
    log_line(LOG_ERROR, "cannot run '%s' (%s): put Slurm's commands on the PATH", command[0],
             strerror(errno));
    _exit(EXIT_FARPAGE);
}

char *spawn_and_capture(const char *const *command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        become(command, ends[1]);
    close(ends[1]);

    FILE *stream = fdopen(ends[0], "r");
    if (!stream)
        abort();
    char *output = NULL;
    bool has_output = getdelim(&output, &(size_t){0}, '\0', stream) > 0;
    fclose(stream);
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    signal(SIGCHLD, on_child);
    if (status == 0 && has_output)
        return output;
    free(output);
    return NULL;
}

/* The grandchild waits to be let go, so its number is still its own when the pidfd is opened. */
int spawn_detached(const char *const *command, int input, int output)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        setsid();
        if (fork() != 0)
            _exit(EXIT_SUCCESS);
        pid_t self = getpid();
        if (write(ends[1], &self, sizeof self) < 0 || read(ends[1], &self, sizeof self) != 0)
            _exit(EXIT_FARPAGE);
        dup2(input, STDIN_FILENO);
        become(command, output);
    }
    close(ends[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    pid_t grandchild;
    int handle = -EAGAIN;
    if (read(ends[0], &grandchild, sizeof grandchild) == sizeof grandchild) {
        handle = (int)syscall(SYS_pidfd_open, grandchild, 0);
        handle = handle < 0 ? -errno : handle;
    }
    close(ends[0]);
    return handle;
}
