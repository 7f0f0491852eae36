#pragma once

#include "job_list.h"

/* One line for each job. */
void print_table(const struct census *census);
void print_json(const struct census *census);
