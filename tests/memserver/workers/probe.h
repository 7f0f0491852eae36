#pragma once

#include "net/rpc/rpc_tcp.h"

/* A call of PROCEDURE_PROBE, with its buffers. */
struct probe {
    struct rpc_call call;
    struct probe_request request;
    uint8_t padding[MAX_CALL_BYTES - sizeof(struct probe_request)];
    uint8_t reply[MAX_CALL_BYTES];
};

void probe_start(struct probe *probe, struct rpc_client *client, struct probe_request request,
                 uint32_t request_bytes);
void probe_check(const struct probe *probe);

/* Waits until a reap gives calls or a failure. */
int await_reap(struct rpc_client *client, struct rpc_call **done, struct error *error);

/* Waits for this many probes, and checks their replies. */
void probes_finish(struct rpc_client *client, int count);

/* The same call by hand. */
void probe_send(int socket, uint32_t slot, struct probe_request request);
void expect_refusal(int socket);
