#pragma once

#include <errno.h>
#include <sys/wait.h>

enum {
    EXIT_FARPAGE = 125, /* farpage itself refused or stopped the job, as timeout(1) uses it. */
    EXIT_SIGNAL_BASE = 128,
};

static inline int shell_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : EXIT_SIGNAL_BASE + WTERMSIG(wait_status);
}

/* Functions return -errno. Those whose failure a user must understand also fill one of these. */
struct error {
    char text[768];
};

/* Returns `code`, so that a caller can write `return error_set(error, -EINVAL, ...)`. */
__attribute__((format(printf, 3, 4))) int error_set(struct error *error, int code,
                                                    const char *format, ...);

static inline int out_of_memory(struct error *error)
{
    error_set(error, -ENOMEM, "out of memory");
    return -ENOMEM;
}
