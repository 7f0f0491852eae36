#pragma once

#include "job_list.h"

/* One line for each job. */
void print_table(const struct job_list *list);
void print_json(const struct job_list *list);
