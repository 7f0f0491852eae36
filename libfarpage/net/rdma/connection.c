#include "net/rdma/connection.h"

#include "net/rdma/completions.h"
#include "net/rdma/device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* With 7, Soft-RoCE retries a dead server forever. */
    RETRY_COUNT = 6,
    PORT_ATTEMPTS = 8,
};

int rdma_connection_refuse(const struct peer *peer, int code, const char *reason,
                           const char *remedy, struct error *error)
{
    return error_set(error, code, "cannot use RDMA with server %s: %s; %s, or use tcp://%s",
                     peer->name, reason, remedy, peer->name);
}

static int await_event(struct rdma_connection *connection, enum rdma_cm_event_type expected,
                       struct deadline *deadline)
{
    int status = deadline_poll(deadline, connection->events->fd, POLLIN);
    if (status < 0)
        return status;
    struct rdma_cm_event *event;
    if (rdma_get_cm_event(connection->events, &event) != 0)
        return verbs_failure();
    if (event->event != expected)
        status = event->status < 0 ? event->status : -ECONNREFUSED;
    const struct rdma_conn_param *answer = &event->param.conn;
    if (answer->private_data && answer->private_data_len >= sizeof connection->admission)
        memcpy(&connection->admission, answer->private_data, sizeof connection->admission);
    rdma_ack_cm_event(event);
    return status;
}

static int remaining_ms(struct deadline *deadline)
{
    return (int)min_u64(deadline_remaining(deadline) / MILLISECOND + 1, INT_MAX);
}

static int find_route(struct rdma_connection *connection, const struct peer *peer,
                      struct deadline *deadline)
{
    union endpoint target = peer->rdma.endpoint;
    if (fcntl(connection->events->fd, F_SETFL, O_NONBLOCK) != 0 ||
        rdma_create_id(connection->events, &connection->id, NULL, RDMA_PS_TCP) != 0 ||
        rdma_resolve_addr(connection->id, NULL, &target.any, remaining_ms(deadline)) != 0)
        return verbs_failure();
    int status = await_event(connection, RDMA_CM_EVENT_ADDR_RESOLVED, deadline);
    if (status < 0)
        return status;

    rdma_device_set_ack_timeout(connection->id);
    status = rdma_device_set_traffic_class(connection->id, peer->rdma.traffic_class);
    if (status < 0)
        return status;
    if (rdma_resolve_route(connection->id, remaining_ms(deadline)) != 0)
        return verbs_failure();
    return await_event(connection, RDMA_CM_EVENT_ROUTE_RESOLVED, deadline);
}

static int create_queues(struct rdma_connection *connection, struct arena *arena,
                         struct ibv_device_attr *limits)
{
    struct ibv_context *device = connection->id->verbs;
    int status = -ibv_query_device(device, limits);
    if (status == 0 && arena)
        status = arena_register(arena, device, &connection->region);
    if (status < 0)
        return status;

    /* Drivers round a queue up, and some then refuse what the device says that it allows. */
    uint64_t most = min_u64((uint64_t)limits->max_qp_wr, (uint64_t)limits->max_cqe) / 2;
    connection->work_requests = (uint32_t)min_u64(connection->work_requests, most);
    uint32_t receives = connection->purpose == WIRE_CALLS ? CALLS_IN_FLIGHT : 0;
    return completions_create_pair(connection->id, arena ? connection->region->pd : NULL,
                                   connection->work_requests, receives, &connection->notifications,
                                   &connection->completions);
}

static int join_session(struct rdma_connection *connection, const struct peer *peer,
                        const struct ibv_device_attr *limits, struct deadline *deadline)
{
    struct wire_hello hello = peer_member_hello(peer, connection->purpose);
    uint64_t reads = min_u64((uint64_t)limits->max_qp_init_rd_atom, peer->welcome.rdma_reads);
    struct rdma_conn_param parameters = {
        .private_data = &hello,
        .private_data_len = sizeof hello,
        .initiator_depth = (uint8_t)reads,
        .responder_resources = 1,
        .retry_count = RETRY_COUNT,
    };
    if (rdma_connect(connection->id, &parameters) != 0)
        return verbs_failure();
    return await_event(connection, RDMA_CM_EVENT_ESTABLISHED, deadline);
}

static int establish(struct rdma_connection *connection, const struct peer *peer,
                     struct arena *arena, struct deadline *deadline, struct error *error)
{
    connection->events = rdma_create_event_channel();
    if (!connection->events)
        return rdma_connection_refuse(peer, -ENODEV, "this machine has no usable RDMA device",
                                      "check `rdma link` and the access to /dev/infiniband", error);

    int status = find_route(connection, peer, deadline);
    if (status < 0)
        return rdma_connection_refuse(peer, status == -EADDRINUSE ? status : -EHOSTUNREACH,
                                      "no RDMA device of this machine has a route to it",
                                      "check `rdma link` on both machines", error);

    struct ibv_device_attr limits;
    status = create_queues(connection, arena, &limits);
    /* A limit of zero gives EPERM. */
    if (status == -ENOMEM || status == -EPERM)
        return rdma_connection_refuse(peer, -ENOMEM, "this job may not lock enough memory",
                                      "raise `ulimit -l`, lower --queue-depth or --fault-threads",
                                      error);

    if (status == 0)
        status = join_session(connection, peer, &limits, deadline);
    if (status < 0 && connection->admission.status == WIRE_CANNOT_REGISTER)
        return rdma_connection_refuse(peer, -ENOMEM, "the server may not lock more memory",
                                      "raise the server's `ulimit -l`", error);
    if (status < 0 && connection->admission.status != WIRE_OK)
        return rdma_connection_refuse(peer, -ECONNREFUSED,
                                      wire_status_text(connection->admission.status),
                                      "check the server's log", error);
    if (status < 0)
        return rdma_connection_refuse(peer, status, strerror(-status),
                                      "check the server's log, and the network with `rping`",
                                      error);
    return 0;
}

int rdma_connection_open(struct rdma_connection *connection, const struct peer *peer,
                         enum wire_purpose purpose, struct arena *arena, uint32_t work_requests,
                         struct deadline *deadline, struct error *error)
{
    /* On iWARP the connection manager picks a port without knowing which ones TCP has taken. */
    int attempts = 0;
    int status;
    do {
        *connection = (struct rdma_connection){.work_requests = work_requests, .purpose = purpose};
        status = establish(connection, peer, arena, deadline, error);
        if (status < 0)
            rdma_connection_close(connection);
    } while (status == -EADDRINUSE && ++attempts < PORT_ATTEMPTS);
    return status;
}

int rdma_connection_try(const struct peer *peer, enum wire_purpose purpose,
                        struct rdma_admission *admission, struct deadline *deadline,
                        struct error *error)
{
    struct rdma_connection connection;
    int status = rdma_connection_open(&connection, peer, purpose, NULL, 1, deadline, error);
    *admission = connection.admission;
    if (status == 0)
        rdma_connection_close(&connection);
    return status;
}

/* It waits for no flush: after a server's death some devices never finish one. */
void rdma_connection_close(struct rdma_connection *connection)
{
    if (connection->id && connection->id->qp) {
        rdma_disconnect(connection->id);
        rdma_destroy_qp(connection->id);
    }
    if (connection->completions)
        ibv_destroy_cq(connection->completions);
    if (connection->notifications)
        ibv_destroy_comp_channel(connection->notifications);
    if (connection->id)
        rdma_destroy_id(connection->id);
    if (connection->events)
        rdma_destroy_event_channel(connection->events);
}

int rdma_connection_arm(struct rdma_connection *connection)
{
    struct ibv_cq *queue;
    void *context;
    while (ibv_get_cq_event(connection->notifications, &queue, &context) == 0)
        ibv_ack_cq_events(queue, 1);
    /* Providers disagree on the sign. */
    return -abs(ibv_req_notify_cq(connection->completions, 0));
}

bool rdma_connection_has_ended(struct rdma_connection *connection)
{
    bool ended = false;
    struct rdma_cm_event *event;
    while (rdma_get_cm_event(connection->events, &event) == 0) {
        ended |= verbs_event_is_final(event->event);
        rdma_ack_cm_event(event);
    }
    return ended;
}
