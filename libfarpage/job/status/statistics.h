#pragma once

#include "pager/pager.h"

#include <sys/types.h>

/* Writes the statistics file, if there is one and the job has done anything since the last call.
 * Paths such as /dev/stdout mean the descriptors of `first_process`. */
void statistics_write(const struct pager *pager, pid_t first_process);

/* A few lines for people, without a newline at the end. */
void report_summarise(const struct pager *pager, char *text, size_t size);
