#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/*
 * The pager's way to the user's stderr. It may outlive the job's first process, and must not keep
 * a pipe or a terminal open that somebody is waiting to see closed.
 */
void stderr_relay_open(pid_t first_process);

/* A log_sink. */
void stderr_relay_write(const char *line, size_t length);
bool stderr_relay_was_heard(void); /* Of the latest line. */
