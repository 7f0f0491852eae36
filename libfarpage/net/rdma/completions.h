#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* Why a verb that returns a pointer, or a call of librdmacm, has failed: a negative errno. */
static inline int verbs_failure(void)
{
    int code = -errno; /* They set it nearly always. */
    return code < 0 ? code : -EIO;
}

/* Whether the connection manager means by this that a connection is over. */
bool verbs_event_is_final(enum rdma_cm_event_type event);

/* Sets up what stays for a device until the process ends, once. Returns 0 or a negative errno. */
int completions_prepare(struct ibv_context *device);

/*
 * Gives `id` a queue pair with one completion queue and, unless `notifications` is NULL, a channel
 * whose descriptor never blocks. The caller destroys what has been made, even after a failure.
 */
int completions_create_pair(struct rdma_cm_id *id, struct ibv_pd *domain, uint32_t sends,
                            uint32_t receives, struct ibv_comp_channel **notifications,
                            struct ibv_cq **completions);
