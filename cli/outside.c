#include "commands.h"

#include "attach/join/environment.h"
#include "base/log.h"
#include "contract/raw.h"
#include "options/command.h"
#include "supervise.h"

#include <string.h>
#include <unistd.h>

static const struct command outside = {
    .name = "farpage outside",
    .synopsis = "[--] PROGRAM [ARGUMENT]...",
    .description =
        "Runs PROGRAM and its descendants outside the job that calls this. They have no far\n"
        "memory, count against no budget, and go on if farpage stops the job.",
    .epilogue =
        "The status is the program's, 128+N after signal N, and 126 or 127 if it cannot be\n"
        "started.",
    .no_program = "no program to run: name it last, as in `farpage outside sccache`",
};

/* This process is a member until it has been through an exec that the shim does not see. */
static int leave_job(char *const environment[], const void *command_line)
{
    return environment == environ
               ? 0
               : (int)raw_syscall(SYS_execve, "/proc/self/exe", command_line, environment);
}

int outside_command(int argc, char **argv)
{
    struct error error;
    int first = command_parse(&outside, argc, argv, NULL, &error);
    if (first <= 0)
        return command_exit_status(first, &error);
    int status = environment_adapt(environ, NULL, PROGRAM_OUTSIDE, leave_job, argv - 1);
    if (status < 0) {
        log_line(LOG_ERROR, "cannot leave the job (%s): mount /proc", strerror(-status));
        return EXIT_FARPAGE;
    }

    /* It stays between them, since a member's child that is not dumpable passes for a member. */
    bool interrupted = false;
    status = supervise(argv + first, 0, 0, &interrupted);
    if (interrupted)
        die_of_interrupt();
    return status;
}
