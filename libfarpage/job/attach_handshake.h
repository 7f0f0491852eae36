#pragma once

#include "job/state/job.h"

/* The pager's side of the two conversations that give it a process. Both take over `socket`. */
void enrol_process(struct job *job, int socket);
void enrol_child(struct job *job, int socket, uint64_t parent_id);
