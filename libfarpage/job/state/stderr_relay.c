#include "job/state/stderr_relay.h"

#include "base/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FULL_PIPE_PATIENCE_MS = 1000
};

static char reopen_path[32]; /* Empty: write to descriptor 2. */
static int first_process_handle;
static _Atomic bool silenced;
static _Atomic bool heard;

static void let_go_of_stderr(void)
{
    dup2(STDOUT_FILENO, STDERR_FILENO); /* That is /dev/null. */
}

static void *let_go_after_first_process(void *unused)
{
    poll(&(struct pollfd){.fd = first_process_handle, .events = POLLIN}, 1, -1);
    silenced = true;
    let_go_of_stderr();
    return unused;
}

void stderr_relay_open(pid_t first_process)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || S_ISREG(status.st_mode))
        return;

    if (!S_ISSOCK(status.st_mode) && access("/proc/self/fd/2", W_OK) == 0) {
        snprintf(reopen_path, sizeof reopen_path, "/proc/self/fd/%d",
                 open("/proc/self/fd/2", O_PATH | O_CLOEXEC));
        let_go_of_stderr();
        return;
    }
    first_process_handle = (int)syscall(SYS_pidfd_open, first_process, 0);
    thread_start(NULL, NULL, let_go_after_first_process, NULL);
}

void stderr_relay_write(const char *line, size_t length)
{
    int out = reopen_path[0] ? open(reopen_path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                             : STDERR_FILENO;
    heard = out >= 0 && !silenced &&
            poll(&(struct pollfd){.fd = out, .events = POLLOUT}, 1, FULL_PIPE_PATIENCE_MS) == 1 &&
            write(out, line, length) == (ssize_t)length;
    if (out > STDERR_FILENO)
        close(out);
}

bool stderr_relay_was_heard(void)
{
    return heard;
}
