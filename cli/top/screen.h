#pragma once

#include "job_list.h"

/* Takes over the terminal, and a census every `interval`, until the user quits. */
int screen_run(struct census *census, uint64_t interval, struct error *error);
