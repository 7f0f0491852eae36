#pragma once

#include "net/wire/call_slot.h"
#include "session/session.h"
#include "workers/workers.h"

#include <rdma/rdma_cma.h>

/* The server's end of a call connection over RDMA. Its owner deals with the connection manager. */
struct rdma_calls;

/* For one thread only. NULL: out of memory, threads or descriptors. */
struct rdma_calls *rdma_calls_create(struct workers *workers, void (*end)(void *owner),
                                     void *owner);

/* Registers its area, and gives `id` a queue pair that is ready for doorbells. */
int rdma_calls_prepare(struct rdma_calls *calls, struct session *session, struct rdma_cm_id *id,
                       struct ibv_pd *domain, struct rdma_admission *admission);

/* From now on only `end` may take it apart. A worker calls that once it is closed and idle. */
void rdma_calls_serve(struct rdma_calls *calls);

/* For any thread, any number of times, until it is freed. It waits for nothing. */
void rdma_calls_close(struct rdma_calls *calls);

/* Undoes rdma_calls_prepare(), even one that failed. Destroy the queue pair first. */
void rdma_calls_strip(struct rdma_calls *calls);
void rdma_calls_free(struct rdma_calls *calls);
