#pragma once

#include <sys/types.h>

enum {
    COMMAND_BYTES = 1024
};

/*
 * The job's command line, printable, quoted for a shell, and cut to fit. Call it while the starter
 * still waits.
 */
void command_read(pid_t starter, char command[COMMAND_BYTES]);
