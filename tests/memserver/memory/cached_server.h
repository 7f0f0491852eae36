#pragma once

#include "job.h"

void need_device(void);

/* Starts a server of 64M over RDMA, with that much `--registered-memory`. */
void start_with_cache(struct server_fixture *server, const char *size);

void job_poll(struct job *job);

/* Reads the slab until it has a handle, and returns it with that handle's key and address. */
struct slab job_await_handle(struct job *job, struct slab slab);

/* One page through a queue pair of the job's own, with no regard to handles. 0 or the failure. */
int job_try_key(struct job *job, enum transfer_kind kind, struct slab slab);
