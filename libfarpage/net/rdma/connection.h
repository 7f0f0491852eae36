#pragma once

#include "base/units.h"
#include "net/transfer/arena.h"
#include "net/wire/call_slot.h"
#include "net/wire/peer.h"

#include <rdma/rdma_cma.h>

/* After a server's death a READ may never complete, and only the connection manager tells. */
#define CHECK_CONNECTION_EVERY (10 * MILLISECOND)

struct rdma_work {
    struct ibv_send_wr request;
    struct ibv_sge local;
};

/* A queue pair that is connected to a server's session. Its descriptors never block. */
struct rdma_connection {
    struct rdma_event_channel *events;
    struct rdma_cm_id *id;
    struct ibv_comp_channel *notifications;
    struct ibv_cq *completions;
    struct ibv_mr *region; /* The arena's. */
    uint32_t work_requests;
    enum wire_purpose purpose;
    struct rdma_admission admission;
};

/*
 * The send queue holds `work_requests`, or as many as the device allows. WIRE_CALLS adds a receive
 * queue. -ENOMEM: either side may lock too little memory. -EHOSTUNREACH: there is no route.
 */
int rdma_connection_open(struct rdma_connection *connection, const struct peer *peer,
                         enum wire_purpose purpose, struct arena *arena, uint32_t work_requests,
                         struct deadline *deadline, struct error *error);

void rdma_connection_close(struct rdma_connection *connection);

/* Only shows that RDMA connects, and with what answer. */
int rdma_connection_try(const struct peer *peer, enum wire_purpose purpose,
                        struct rdma_admission *admission, struct deadline *deadline,
                        struct error *error);

/* Words any failure to use RDMA, and returns `code`. */
int rdma_connection_refuse(const struct peer *peer, int code, const char *reason,
                           const char *remedy, struct error *error);

/* Clears old notifications, and asks for one at the next completion. */
int rdma_connection_arm(struct rdma_connection *connection);

/* Whether the connection manager has reported its end. It says so only once. */
bool rdma_connection_has_ended(struct rdma_connection *connection);
