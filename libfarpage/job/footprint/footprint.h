#pragma once

#include "job/job.h"

/* Measures what the job takes from this machine's memory, from open to close. */
void footprint_open(struct job *job);
void footprint_close(void);
