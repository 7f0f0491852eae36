#include "net/session/link.h"

#include "base/limit.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "net/rdma/data_path.h"
#include "net/rdma/route.h"
#include "net/rpc/relay.h"
#include "net/session/control_client.h"
#include "net/session/handle_table.h"
#include "net/tcp/data_path.h"
#include "settings/settings.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define GOODBYE_TIME SECOND
#define OPTIONAL_RDMA_TIME (5 * SECOND)

/* What was agreed for one session. Other threads may still read an earlier one's, so all stay. */
struct terms {
    struct peer peer;
    atomic_bool has_rdma;
    atomic_bool gave_up_rdma;
    struct handles *handles; /* NULL unless the server registers slabs on demand. */
    struct terms *earlier;
};

struct link {
    struct address address;
    struct pool_key key;
    bool has_key;
    char job_name[WIRE_TITLE_BYTES];
    atomic_bool has_met; /* Until then its terms hold only the server's name. */
    int traffic_class;
    struct terms *_Atomic terms;
    struct control_client control_client;
    int alarm; /* An eventfd, readable while calls are aborted. */
    atomic_bool interrupted;
    bool channels_roam;
};

/* The servers of a pool mostly fail alike, so only the first gets a warning. */
static void report_tcp(const struct peer *peer, const struct error *reason)
{
    static atomic_bool has_warned;
    bool warns = rdma_route_is_expected(peer) && !atomic_exchange(&has_warned, true);
    log_line(warns ? LOG_WARN : LOG_INFO, "using TCP: %s", reason->text);
}

static int settle_transport(const struct link *link, struct terms *terms, struct deadline *deadline,
                            struct error *error)
{
    if (link->address.transport == TRANSPORT_TCP)
        return 0;

    struct peer *peer = &terms->peer;
    bool takes_servers = link->traffic_class < 0 && peer->welcome.has_traffic_class;
    peer->rdma.traffic_class = takes_servers ? peer->welcome.traffic_class : link->traffic_class;
    bool optional = link->address.transport == TRANSPORT_AUTO;
    uint64_t timeout = deadline_remaining(deadline);
    int status =
        rdma_route_find(peer, optional ? min_u64(timeout, OPTIONAL_RDMA_TIME) : timeout, error);
    terms->has_rdma = status == 0;
    if (status < 0 && optional) {
        report_tcp(peer, error);
        return 0;
    }
    if (status < 0 || !peer->rdma.is_on_demand)
        return status;
    terms->handles = handles_create(peer);
    return terms->handles ? handles_connect(terms->handles, error) : out_of_memory(error);
}

static void free_terms(struct terms *terms)
{
    handles_destroy(terms->handles);
    free(terms);
}

/* Takes over the tunnel of a new session. The link changes only on success. */
static int adopt_session(struct link *link, struct terms *terms, struct tunnel tunnel,
                         struct deadline *deadline, struct error *error)
{
    struct control_client control_client = control_client_on(&terms->peer, tunnel);
    struct wire_answer answer;
    int status = control_client_call(&control_client, (struct wire_call){WIRE_POLL, WIRE_CAN_LEAVE},
                                     &answer, deadline, error);
    if (status == 0)
        status = settle_transport(link, terms, deadline, error);
    if (status < 0) {
        control_client_leave(&control_client, min_u64(deadline_remaining(deadline), GOODBYE_TIME));
        return status;
    }

    terms->earlier = link->terms;
    if (link->has_met)
        control_client_leave(&link->control_client, 0);
    if (terms->earlier->handles)
        handles_disconnect(terms->earlier->handles);
    link->control_client = control_client;
    link->terms = terms;
    link->has_met = true;
    return 0;
}

static int meet(struct link *link, struct peer *peer, struct tunnel *tunnel,
                struct deadline *deadline, struct error *error)
{
    if (link->has_met)
        return peer_meet_again(peer, link_peer(link), tunnel, deadline, error);
    deadline->alarm = link->alarm;
    struct credentials credentials = {link->has_key ? &link->key : NULL, link->job_name};
    return peer_meet(peer, &link->address, &credentials, WIRE_CONTROL, tunnel, deadline, error);
}

static int begin_session(struct link *link, uint64_t timeout, struct error *error)
{
    struct terms *terms = calloc(1, sizeof *terms);
    if (!terms)
        return out_of_memory(error);
    struct deadline deadline = deadline_after(timeout);
    struct tunnel tunnel;
    int status = meet(link, &terms->peer, &tunnel, &deadline, error);
    if (status == 0)
        status = adopt_session(link, terms, tunnel, &deadline, error);
    if (status < 0)
        free_terms(terms);
    return status;
}

static int create_link(const struct address *address, const struct credentials *credentials,
                       int traffic_class, struct link **created, struct error *error)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return out_of_memory(error);
    link->address = *address;
    link->has_key = credentials && credentials->key;
    if (link->has_key)
        link->key = *credentials->key;
    if (credentials && credentials->job_name)
        snprintf(link->job_name, sizeof link->job_name, "%s", credentials->job_name);
    link->traffic_class = traffic_class;
    link->terms = calloc(1, sizeof *link->terms);
    link->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (link->alarm < 0 || !link->terms) {
        int code = link->terms ? -errno : -ENOMEM;
        link_close(link);
        error_set(error, code, "cannot open a link to server %s (%s); raise `ulimit -n`",
                  address->host, strerror(-code));
        return code < 0 ? code : -EMFILE;
    }
    address_format(address, link->terms->peer.name);
    *created = link;
    return 0;
}

static int meet_or_close(struct link *link, uint64_t timeout, struct link **opened,
                         struct error *error)
{
    int status = begin_session(link, timeout, error);
    if (status < 0)
        link_close(link);
    else
        *opened = link;
    return status;
}

int link_open(const struct address *address, const struct credentials *credentials,
              uint64_t timeout, struct link **opened, struct error *error)
{
    struct link *link;
    int status = create_link(address, credentials, NO_TRAFFIC_CLASS, &link, error);
    return status < 0 ? status : meet_or_close(link, timeout, opened, error);
}

int link_create_for_job(const struct address *address, const struct credentials *credentials,
                        const struct settings *settings, struct link **created, struct error *error)
{
    if (!settings->keeps_limits)
        limit_raise(RLIMIT_MEMLOCK);
    int status = create_link(address, credentials, settings->rdma_traffic_class, created, error);
    if (status == 0)
        (*created)->channels_roam = settings->channels_roam;
    return status;
}

int link_open_for_job(const struct address *address, const struct credentials *credentials,
                      const struct settings *settings, struct link **opened, struct error *error)
{
    struct link *link;
    int status = link_create_for_job(address, credentials, settings, &link, error);
    return status < 0 ? status : meet_or_close(link, settings->connect_timeout, opened, error);
}

bool link_failure_may_pass(int code)
{
    return code == -ECONNREFUSED || code == -ECONNABORTED || code == -ECONNRESET ||
           code == -EPIPE || code == -ETIMEDOUT || code == -EHOSTUNREACH || code == -EHOSTDOWN ||
           code == -ENETUNREACH || code == -ENETDOWN;
}

void link_close(struct link *link)
{
    if (link->has_met)
        control_client_leave(&link->control_client, GOODBYE_TIME);
    for (struct terms *terms = link->terms, *earlier; terms; terms = earlier) {
        earlier = terms->earlier;
        free_terms(terms);
    }
    if (link->alarm >= 0)
        close(link->alarm);
    explicit_bzero(&link->key, sizeof link->key);
    free(link);
}

void link_abort_call(struct link *link)
{
    eventfd_write(link->alarm, 1);
}

void link_interrupt(struct link *link)
{
    link->interrupted = true;
    link_abort_call(link);
}

static int allow_calls(struct link *link, struct error *error)
{
    eventfd_read(link->alarm, &(eventfd_t){0});
    if (!link->interrupted)
        return 0;
    link_abort_call(link);
    return peer_lost(link_peer(link), -ECANCELED, error);
}

/* The slabs outlive a device that was removed at either end, and TCP still reaches them. */
static int review_transport(struct link *link, uint64_t timeout, struct error *error)
{
    struct terms *terms = link->terms;
    struct error reason;
    if (link->address.transport != TRANSPORT_AUTO || link_transport(link) != TRANSPORT_RDMA ||
        rdma_route_check(&terms->peer, min_u64(terms->peer.timeout / 2, OPTIONAL_RDMA_TIME),
                         &reason) == 0)
        return 0;

    /* Unless the server still answers, RDMA is not to blame. */
    struct deadline deadline = deadline_after(timeout);
    int status = control_client_resume(&link->control_client, &deadline, error);
    if (status < 0)
        return status;
    terms->has_rdma = false;
    log_line(LOG_WARN, "using TCP from now on: %s", reason.text);
    return 0;
}

int link_resume(struct link *link, uint64_t timeout, struct error *error)
{
    struct deadline deadline = deadline_after(timeout);
    int status = control_client_resume(&link->control_client, &deadline, error);
    if (status == 0)
        status = review_transport(link, timeout, error);
    if (status == 0 && link->terms->handles)
        status = handles_connect(link->terms->handles, error);
    return status < 0 ? status : allow_calls(link, error);
}

int link_renew(struct link *link, uint64_t timeout, struct error *error)
{
    int status = begin_session(link, timeout, error);
    return status < 0 ? status : allow_calls(link, error);
}

const struct peer *link_peer(const struct link *link)
{
    return &link->terms->peer;
}

const char *link_name(const struct link *link)
{
    return link_peer(link)->name;
}

enum transport link_transport(const struct link *link)
{
    const struct terms *terms = link->terms;
    return terms->has_rdma && !terms->gave_up_rdma ? TRANSPORT_RDMA : TRANSPORT_TCP;
}

uint64_t link_slab_bytes(const struct link *link)
{
    return link_peer(link)->welcome.slab_bytes;
}

bool link_same_server(const struct link *a, const struct link *b)
{
    return link_peer(a)->welcome.instance == link_peer(b)->welcome.instance;
}

bool link_same_host(const struct link *a, const struct link *b)
{
    return endpoint_same_host(&link_peer(a)->endpoint, &link_peer(b)->endpoint) ||
           link_same_server(a, b);
}

int link_open_data_path(struct link *link, struct arena *arena, uint32_t depth,
                        struct data_path **data_path, struct error *error)
{
    if (link_transport(link) == TRANSPORT_RDMA) {
        const struct peer *peer = link_peer(link);
        int status = peer->rdma.is_on_demand
                         ? relay_open(peer, arena, depth, data_path, error)
                         : rdma_data_path_open(peer, arena, depth, data_path, error);
        /* Locked memory can run out at any channel, long after the link's own trial passed. */
        if (status != -ENOMEM || link->address.transport == TRANSPORT_RDMA)
            return status;
        link->terms->gave_up_rdma = true;
        log_line(LOG_WARN, "using TCP: %s", error->text);
    }
    return tcp_data_path_open(link_peer(link), depth, link->channels_roam, data_path, error);
}

struct wire_server_usage link_server_usage(const struct link *link)
{
    return link->control_client.server_usage;
}

static int explain_answer(const struct link *link, const struct wire_answer *answer,
                          struct error *error)
{
    switch (answer->status) {
    case WIRE_OK:
        return 0;
    case WIRE_FULL:
        return error_set(error, -ENOSPC,
                         "server %s is full: all of its %s is lent; raise its --capacity, or add "
                         "a server to --servers",
                         link_name(link), SIZE_TEXT(answer->server_usage.capacity));
    case WIRE_OVER_QUOTA:
        return error_set(error, -ENOSPC,
                         "server %s is full for this job, which has reached its quota there; raise "
                         "the server's --quota, or add a server to --servers",
                         link_name(link));
    case WIRE_NO_MEMORY:
        return error_set(error, -ENOSPC,
                         "server %s is full: its machine is out of memory; add a server to "
                         "--servers",
                         link_name(link));
    case WIRE_CANNOT_REGISTER:
        return error_set(error, -ENOSPC,
                         "server %s is full: it cannot register more memory for RDMA; raise its "
                         "`ulimit -l`, or use tcp://%s",
                         link_name(link), link_name(link));
    case WIRE_DRAINED:
        return error_set(error, -ENOSPC,
                         "server %s is drained and lends nothing; run `farpage pool drain --cancel "
                         "%s`, or add a server to --servers",
                         link_name(link), link_name(link));
    default:
        return error_set(error, -EPROTO, "server %s refused a request (%s); check the server's log",
                         link_name(link), wire_status_text(answer->status));
    }
}

static int call(struct link *link, struct wire_call request, struct wire_answer *answer,
                struct error *error)
{
    if (poll(&(struct pollfd){.fd = link->alarm, .events = POLLIN}, 1, 0) > 0)
        control_client_break(&link->control_client, -ECANCELED);
    struct deadline deadline = deadline_on_alarm(link->alarm);
    int status = control_client_call(&link->control_client, request, answer, &deadline, error);
    return status < 0 ? status : explain_answer(link, answer, error);
}

int link_borrow_slab(struct link *link, struct slab *slab, struct error *error)
{
    /* Channels that were opened before the link gave up RDMA still need a key. */
    uint32_t flags = link->terms->has_rdma ? WIRE_BORROW_FOR_RDMA : 0;
    struct wire_answer answer;
    int status = call(link, (struct wire_call){WIRE_BORROW, flags}, &answer, error);
    if (status < 0)
        return status;
    *slab = (struct slab){answer.slab, answer.remote_key, answer.remote_address, NULL};
    if (!link->terms->handles)
        return 0;
    slab->handle = handles_add(link->terms->handles, slab->id);
    if (slab->handle)
        return 0;
    status = link_return_slab(link, slab, error);
    return status < 0 ? status : error_set(error, -ENOSPC, "the pager is out of memory");
}

int link_return_slab(struct link *link, const struct slab *slab, struct error *error)
{
    struct wire_answer answer;
    return call(link, (struct wire_call){WIRE_RETURN, slab->id}, &answer, error);
}

int link_poll(struct link *link, enum wire_drainability drainability, struct error *error)
{
    struct wire_answer answer;
    int status = call(link, (struct wire_call){WIRE_POLL, drainability}, &answer, error);
    struct deadline deadline = deadline_on_alarm(link->alarm);
    return status == 0 && link->terms->handles
               ? handles_settle(link->terms->handles, &deadline, error)
               : status;
}
