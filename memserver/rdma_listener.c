/* Accepts queue pairs. On a data connection it posts nothing: the devices move all the bytes. */
#include "rdma_listener.h"

#include "base/log.h"
#include "net/completions.h"
#include "rdma_calls.h"
#include "registration.h"
#include "session.h"
#include "tally.h"
#include "throttle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    LISTEN_ATTEMPTS = 16,
    BACKLOG = 1024,
    MOST_READS = 128
};

struct queue_pair {
    struct member member;
    struct session *session;
    struct rdma_cm_id *id;
    struct ibv_cq *completions; /* A data connection's. */
    struct rdma_calls *calls;   /* A call connection's. */
    bool was_accepted;
    bool was_cut;
};

/* Over every id's queue pair. It is one for all, since rdma_get_cm_event() may touch any. */
static pthread_mutex_t pairs_lock = PTHREAD_MUTEX_INITIALIZER;

struct device_limits {
    uint64_t reads; /* In flight. 0: there is no device. */
    uint64_t regions;
};

/* Returns the least that any device allows, since a wildcard listener serves them all. */
static struct device_limits prepare_devices(void)
{
    int count = 0;
    struct ibv_context **devices = rdma_get_devices(&count);
    struct device_limits least = {0, UINT64_MAX};
    for (int i = 0; devices && i < count; i++) {
        struct ibv_device_attr limits;
        /* Each connection tries this again, so the device's limits count either way. */
        int status = completions_prepare(devices[i]);
        if (status < 0)
            log_line(LOG_WARN, "cannot prepare the RDMA device %s: %s",
                     ibv_get_device_name(devices[i]->device), strerror(-status));
        if (ibv_query_device(devices[i], &limits) != 0 || limits.max_qp_rd_atom <= 0)
            continue;
        least.reads =
            min_u64(least.reads ? least.reads : MOST_READS, (uint64_t)limits.max_qp_rd_atom);
        least.regions = min_u64(least.regions, (uint64_t)limits.max_mr);
    }
    if (devices)
        rdma_free_devices(devices);
    return least;
}

static struct rdma_cm_id *listen_on_free_port(struct rdma_event_channel *events,
                                              const union endpoint *endpoint)
{
    /* The connection manager picks a port without knowing which ones TCP has taken. */
    for (int attempt = 0; attempt < LISTEN_ATTEMPTS; attempt++) {
        union endpoint any_port = endpoint_with_port(endpoint, 0);
        struct rdma_cm_id *id;
        if (rdma_create_id(events, &id, NULL, RDMA_PS_TCP) != 0)
            break;
        if (rdma_bind_addr(id, &any_port.any) == 0 && rdma_listen(id, BACKLOG) == 0)
            return id;
        bool port_taken = errno == EADDRINUSE;
        rdma_destroy_id(id);
        if (!port_taken)
            break;
    }
    return NULL;
}

static enum wire_rdma_offer make_offer(struct server *server, struct rdma_event_channel *events,
                                       const union endpoint *endpoint, struct rdma_cm_id **listener)
{
    struct device_limits limits = prepare_devices();
    server->welcome.rdma_reads = (uint8_t)limits.reads;
    if (server->welcome.rdma_reads == 0 || fcntl(events->fd, F_SETFL, O_NONBLOCK) != 0)
        return WIRE_RDMA_NO_DEVICE;
    *listener = listen_on_free_port(events, endpoint);
    if (!*listener)
        return WIRE_RDMA_NO_DEVICE;

    enum wire_rdma_offer offer = registration_plan(&server->stock, limits.regions);
    if (offer == WIRE_RDMA_LOCK_LIMIT) {
        rdma_destroy_id(*listener);
        *listener = NULL;
        return WIRE_RDMA_LOCK_LIMIT;
    }
    server->welcome.rdma_port = ntohs(rdma_get_src_port(*listener));
    return offer;
}

struct rdma_cm_id *rdma_listener_open(struct server *server, const union endpoint *endpoint)
{
    struct rdma_cm_id *listener = NULL;
    struct rdma_event_channel *events = rdma_create_event_channel();
    server->welcome.rdma_offer =
        events ? make_offer(server, events, endpoint, &listener) : WIRE_RDMA_NO_DEVICE;
    if (events && !listener)
        rdma_destroy_event_channel(events);

    if (listener)
        log_line(LOG_INFO, "serving RDMA on port %u", server->welcome.rdma_port);
    else if (server->welcome.rdma_offer == WIRE_RDMA_LOCK_LIMIT)
        log_line(LOG_WARN, "serving only TCP: RDMA needs to lock 8 MiB at least; raise `ulimit -l` "
                           "(LimitMEMLOCK=infinity under systemd)");
    else
        log_line(LOG_INFO, "serving only TCP: there is no RDMA device at this address");
    return listener;
}

static void destroy_queue_pair(struct queue_pair *pair)
{
    pthread_mutex_lock(&pairs_lock);
    pair->was_cut = true;
    if (pair->id->qp) {
        rdma_disconnect(pair->id);
        rdma_destroy_qp(pair->id);
    }
    pthread_mutex_unlock(&pairs_lock);
}

/*
 * Only a destroyed queue pair surely writes no more. The rest of a data connection goes when its
 * last event arrives. A call connection is awaited, so it waits for no event: only for its tasks.
 */
static bool cut(struct member *member)
{
    struct queue_pair *pair = (struct queue_pair *)member;
    if (pair->calls)
        rdma_calls_close(pair->calls);
    else
        destroy_queue_pair(pair);
    return pair->calls != NULL;
}

static void destroy_connection(void *owner)
{
    struct queue_pair *pair = owner;
    destroy_queue_pair(pair);
    if (pair->completions)
        ibv_destroy_cq(pair->completions);
    if (pair->calls)
        rdma_calls_strip(pair->calls);
    tally.connections -= pair->was_accepted;
    if (pair->session)
        session_leave(pair->session, &pair->member);
    /* This waits until the id's events are acknowledged, and they use the rest until then. */
    rdma_destroy_id(pair->id);
    if (pair->calls)
        rdma_calls_free(pair->calls);
    free(pair);
}

static int equip_for_data(struct queue_pair *pair, struct ibv_pd *domain)
{
    pair->completions = completions_create(pair->id->verbs, 1, NULL);
    if (!pair->completions)
        return verbs_failure();
    struct ibv_qp_init_attr shape = {
        .send_cq = pair->completions,
        .recv_cq = pair->completions,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    return rdma_create_qp(pair->id, domain, &shape) == 0 ? 0 : verbs_failure();
}

static int accept_pair(struct queue_pair *pair, struct ibv_pd *domain, uint8_t reads)
{
    struct rdma_admission admission = {.status = WIRE_OK};
    int status = pair->calls
                     ? rdma_calls_equip(pair->calls, pair->session, pair->id, domain, &admission)
                     : equip_for_data(pair, domain);
    struct rdma_conn_param parameters = {.private_data = &admission,
                                         .private_data_len = sizeof admission,
                                         .responder_resources = reads,
                                         .initiator_depth = 1};
    if (status == 0 && rdma_accept(pair->id, &parameters) != 0)
        status = verbs_failure();
    return status;
}

static bool read_hello(const struct rdma_conn_param *request, struct wire_hello *hello)
{
    if (!request->private_data || request->private_data_len < sizeof *hello)
        return false;
    memcpy(hello, request->private_data, sizeof *hello);
    return wire_is_farpage(&hello->preamble) && hello->preamble.version == WIRE_VERSION &&
           (hello->purpose == WIRE_DATA || hello->purpose == WIRE_CALLS);
}

/* A refusal may leave a `reason` that says more than its status. */
static enum wire_status admit(struct server *server, struct queue_pair *pair,
                              const struct rdma_conn_param *request, const char **reason)
{
    struct wire_hello hello;
    if (!read_hello(request, &hello)) {
        *reason = "it is not a farpage client of this protocol version";
        return WIRE_BAD_REQUEST;
    }
    if (hello.purpose == WIRE_CALLS &&
        !(pair->calls = rdma_calls_create(server->workers, destroy_connection, pair)))
        return WIRE_NO_MEMORY;
    enum wire_status joined = roster_join(&server->roster, &hello, &pair->member, &pair->session);
    if (joined != WIRE_OK)
        return joined;

    struct ibv_pd *domain = session_domain(pair->session, pair->id->verbs);
    if (!domain) {
        *reason = "its session has no protection domain on this device";
        return WIRE_BAD_REQUEST;
    }

    uint8_t reads = server->welcome.rdma_reads;
    pthread_mutex_lock(&pairs_lock);
    int status = pair->was_cut ? -ECONNABORTED : accept_pair(pair, domain, reads);
    pthread_mutex_unlock(&pairs_lock);
    /* A limit of zero gives EPERM. */
    if (status == -ENOMEM || status == -EPERM) {
        *reason = "this server may not lock more memory; raise `ulimit -l`";
        return WIRE_CANNOT_REGISTER;
    }
    *reason = status < 0 ? strerror(-status) : NULL;
    if (status == -ECONNABORTED)
        return WIRE_NO_SESSION;
    return status < 0 ? WIRE_NO_MEMORY : WIRE_OK;
}

static void reject(struct rdma_cm_id *id, enum wire_status status, const char *reason)
{
    static struct throttle refusals;
    char name[ADDRESS_TEXT_BYTES];
    throttle_warn(&refusals, "refused an RDMA connection from %s: %s",
                  endpoint_format((union endpoint *)rdma_get_peer_addr(id), name),
                  reason ? reason : wire_status_text(status));
    tally.refused_connections++;
    struct rdma_admission admission = {.status = status};
    rdma_reject(id, &admission, sizeof admission);
}

static void answer_request(struct server *server, struct rdma_cm_event *event)
{
    struct rdma_cm_id *id = event->id;
    struct queue_pair *pair = id->context = calloc(1, sizeof *pair);
    const char *reason = NULL;
    enum wire_status status = WIRE_NO_MEMORY;
    if (pair) {
        pair->id = id;
        pair->member.cut = cut;
        status = admit(server, pair, &event->param.conn, &reason);
    }
    if (status != WIRE_OK)
        reject(id, status, reason);
    rdma_ack_cm_event(event);

    if (!pair) {
        rdma_destroy_id(id);
    } else if (status != WIRE_OK) {
        destroy_connection(pair);
    } else {
        pair->was_accepted = true;
        tally.connections++;
        if (pair->calls)
            rdma_calls_serve(pair->calls);
    }
}

static bool ends_connection(const struct rdma_cm_event *event)
{
    /* One that was cut in mid-handshake could not be disconnected then. */
    return event->event == RDMA_CM_EVENT_ESTABLISHED ? !event->id->qp
                                                     : verbs_event_is_final(event->event);
}

void rdma_listener_handle_event(struct server *server, struct rdma_cm_id *listener)
{
    struct rdma_cm_event *event;
    pthread_mutex_lock(&pairs_lock);
    bool has_event = rdma_get_cm_event(listener->channel, &event) == 0;
    bool over = has_event && event->id != listener && ends_connection(event);
    pthread_mutex_unlock(&pairs_lock);
    if (!has_event)
        return;

    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        answer_request(server, event);
        return;
    }
    struct queue_pair *pair = over ? event->id->context : NULL;
    bool ends_by_itself = pair && pair->calls;
    if (ends_by_itself)
        rdma_calls_close(pair->calls);
    rdma_ack_cm_event(event);
    if (pair && !ends_by_itself)
        destroy_connection(pair);
}
