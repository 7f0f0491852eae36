#pragma once

/* Calls over TCP, as in docs/internals/calls.md. A body of `length` bytes follows each frame. */

#include "net/rpc/rpc.h"

/* In place of a slot: the server has refused a frame, and closes the connection. */
#define FRAME_REFUSAL UINT32_MAX

struct call_frame {
    uint32_t slot; /* Below CALLS_IN_FLIGHT, and free until the whole reply has been sent. */
    uint32_t procedure;
    uint32_t length;
};

struct reply_frame {
    uint32_t slot;
    uint32_t status;
    uint32_t length;
};

/* Takes over a stream socket whose handshake is done. It is closed after a failure too. */
int rpc_adopt_tcp(const struct peer *peer, int socket, struct rpc_client **client,
                  struct error *error);
