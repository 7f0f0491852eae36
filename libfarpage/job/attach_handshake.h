#pragma once

#include "job/state/job.h"

/* The pager's side of the two conversations that give it a process. Both take over `socket`. */
void handshake_process(struct job *job, int socket);
void handshake_child(struct job *job, int socket, uint64_t parent_id);
