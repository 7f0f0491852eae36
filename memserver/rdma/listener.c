/* Accepts queue pairs. On a data connection it posts nothing: the devices move all the bytes. */
#include "rdma/listener.h"

#include "base/mutex.h"
#include "diagnostics/counters.h"
#include "diagnostics/log_limit.h"
#include "memory/registration.h"
#include "net/rdma/completions.h"
#include "net/rdma/device.h"
#include "net/wire/endpoint.h"
#include "rdma/calls.h"
#include "session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
static struct mutex pairs_lock = MUTEX_OF_RANK(RANK_QUEUE_PAIRS);

static void destroy_queue_pair(struct queue_pair *pair)
{
    SCOPED_MUTEX(&pairs_lock);
    pair->was_cut = true;
    if (pair->id->qp) {
        rdma_disconnect(pair->id);
        rdma_destroy_qp(pair->id);
    }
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
    counters.connections -= pair->was_accepted;
    if (pair->session)
        session_leave(pair->session, &pair->member);
    /* This waits until the id's events are acknowledged, and they use the rest until then. */
    rdma_destroy_id(pair->id);
    if (pair->calls)
        rdma_calls_free(pair->calls);
    free(pair);
}

/* A job's card refuses a queue pair that allows more READs than it asked for. */
static uint8_t agree_on_reads(const struct server *server, const struct rdma_cm_id *id,
                              const struct rdma_conn_param *request)
{
    /* iWARP's drivers negotiate that by themselves. */
    bool is_iwarp = id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
    uint8_t offered = server->welcome.rdma_reads;
    return is_iwarp ? offered : (uint8_t)min_u64(offered, request->responder_resources);
}

static int accept_pair(struct queue_pair *pair, struct ibv_pd *domain, uint8_t reads,
                       bool is_on_demand)
{
    struct rdma_admission admission = {.status = WIRE_OK};
    int status = pair->calls
                     ? rdma_calls_prepare(pair->calls, pair->session, pair->id, domain, &admission)
                     : completions_create_pair(pair->id, domain, 1, 0, NULL, &pair->completions);
    admission.is_on_demand = is_on_demand;
    rdma_device_set_ack_timeout(pair->id);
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
           (hello->purpose == WIRE_DATA || hello->purpose == WIRE_CALLS ||
            hello->purpose == WIRE_PROBE);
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
    enum wire_status joined =
        job_table_join(&server->job_table, &hello, &pair->member, &pair->session);
    if (joined != WIRE_OK)
        return joined;

    /* A probe gets the connection manager's own domain, in which nothing is registered. */
    struct ibv_pd *domain = NULL;
    struct handle_cache *cache = NULL;
    if (hello.purpose != WIRE_PROBE) {
        domain = session_domain(pair->session, pair->id->verbs);
        if (!domain) {
            *reason = "its session has no protection domain on this device";
            return WIRE_BAD_REQUEST;
        }
        cache = registration_cache_for(&server->allocator, pair->id->verbs);
        session_use_cache(pair->session, cache);
    }

    uint8_t reads = agree_on_reads(server, pair->id, request);
    mutex_lock(&pairs_lock);
    int status = pair->was_cut ? -ECONNABORTED : accept_pair(pair, domain, reads, cache != NULL);
    mutex_unlock(&pairs_lock);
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
    static struct log_limit refusals;
    char name[ADDRESS_TEXT_BYTES];
    log_limit_warn(&refusals, "refused an RDMA connection from %s: %s",
                   endpoint_format((union endpoint *)rdma_get_peer_addr(id), name),
                   reason ? reason : wire_status_text(status));
    counters.refused_connections++;
    struct rdma_admission admission = {.status = (uint16_t)status};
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
        counters.connections++;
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

void rdma_listener_handle_event(struct server *server)
{
    struct rdma_cm_event *event;
    mutex_lock(&pairs_lock);
    bool has_event = rdma_get_cm_event(server->rdma_events, &event) == 0;
    bool over = has_event && event->id->context && ends_connection(event);
    mutex_unlock(&pairs_lock);
    if (!has_event)
        return;

    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        answer_request(server, event);
        return;
    }
    if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL && event->id->verbs) {
        static struct log_limit removals;
        log_limit_warn(
            &removals,
            "the RDMA device %s was removed; its jobs go on over TCP unless they asked for rdma://",
            ibv_get_device_name(event->id->verbs->device));
    }
    struct queue_pair *pair = over ? event->id->context : NULL;
    bool ends_by_itself = pair && pair->calls;
    if (ends_by_itself)
        rdma_calls_close(pair->calls);
    rdma_ack_cm_event(event);
    if (pair && !ends_by_itself)
        destroy_connection(pair);
}
