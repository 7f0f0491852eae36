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

/* ibv_create_comp_channel(), with a descriptor that never blocks. */
struct ibv_comp_channel *completions_open_channel(struct ibv_context *device);

/* ibv_create_cq() for a device of the connection manager, which it prepares if need be. */
struct ibv_cq *completions_create(struct ibv_context *device, int entries,
                                  struct ibv_comp_channel *notifications);
