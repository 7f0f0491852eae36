#pragma once

#include "job_list.h"

/* Takes over the terminal, and lists the jobs every `interval`, until the user quits. */
int screen_run(struct job_list *list, uint64_t interval, struct error *error);
