#include "net/link_private.h"

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "net/rdma_connection.h"
#include "net/stream.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define GOODBYE_TIME SECOND
#define OPTIONAL_RDMA_TIME (5 * SECOND)

struct link {
    struct peer peer;
    int socket;
    enum transport requested;
    bool has_rdma;
    atomic_bool gave_up_rdma;
};

static int try_rdma(const struct peer *peer, uint64_t timeout, struct error *error)
{
    struct deadline deadline = deadline_after(timeout);
    struct rdma_connection connection;
    int status = rdma_connection_open(&connection, peer, NULL, 1, &deadline, error);
    if (status == 0)
        rdma_connection_close(&connection);
    return status;
}

static int settle_transport(struct link *link, struct deadline *deadline, struct error *error)
{
    if (link->requested == TRANSPORT_TCP)
        return 0;

    bool optional = link->requested == TRANSPORT_AUTO;
    uint64_t timeout = deadline_remaining(deadline);
    int status =
        try_rdma(&link->peer, optional ? min_u64(timeout, OPTIONAL_RDMA_TIME) : timeout, error);
    link->has_rdma = status == 0;
    if (status < 0 && optional) {
        log_line(LOG_INFO, "using TCP: %s", error->text);
        return 0;
    }
    return status;
}

int link_open(const struct address *address, uint64_t timeout, struct link **opened,
              struct error *error)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return error_set(error, -ENOMEM, "out of memory");
    link->requested = address->transport;

    struct deadline deadline = deadline_after(timeout);
    link->socket = peer_begin_session(&link->peer, address, &deadline, error);
    int status = link->socket < 0 ? link->socket : settle_transport(link, &deadline, error);
    if (status < 0)
        link_close(link);
    else
        *opened = link;
    return status;
}

void link_interrupt(struct link *link)
{
    shutdown(link->socket, SHUT_RDWR);
}

static int call(struct link *link, struct wire_call request, struct wire_answer *answer,
                struct deadline *deadline)
{
    int status = stream_send(link->socket, &request, sizeof request, deadline);
    return status < 0 ? status : stream_receive(link->socket, answer, sizeof *answer, deadline);
}

void link_close(struct link *link)
{
    if (link->socket >= 0) {
        struct deadline deadline = deadline_after(GOODBYE_TIME);
        struct wire_answer answer;
        call(link, (struct wire_call){.operation = WIRE_GOODBYE}, &answer, &deadline);
        close(link->socket);
    }
    free(link);
}

const char *link_name(const struct link *link)
{
    return link->peer.name;
}

enum transport link_transport(const struct link *link)
{
    return link->has_rdma && !link->gave_up_rdma ? TRANSPORT_RDMA : TRANSPORT_TCP;
}

uint64_t link_slab_bytes(const struct link *link)
{
    return link->peer.welcome.slab_bytes;
}

const struct peer *link_peer(const struct link *link)
{
    return &link->peer;
}

bool link_give_up_rdma(struct link *link)
{
    if (link->requested == TRANSPORT_RDMA)
        return false;
    link->gave_up_rdma = true;
    return true;
}

static int explain_answer(const struct link *link, const struct wire_answer *answer,
                          struct error *error)
{
    char capacity[QUANTITY_TEXT_BYTES];
    switch (answer->status) {
    case WIRE_OK:
        return 0;
    case WIRE_FULL:
        return error_set(error, -ENOSPC,
                         "server %s is full: all of its %s is lent; raise its --capacity, or add "
                         "a server to --servers",
                         link_name(link), size_format(answer->capacity, capacity));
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
    default:
        return error_set(error, -EPROTO, "server %s refused a request (%s); check the server's log",
                         link_name(link), wire_status_text(answer->status));
    }
}

int link_borrow_slab(struct link *link, struct slab *slab, struct error *error)
{
    /* Channels that were opened before the link gave up RDMA still need a key. */
    uint32_t flags = link->has_rdma ? WIRE_BORROW_FOR_RDMA : 0;
    struct wire_answer answer;
    int status = call(link, (struct wire_call){WIRE_BORROW, flags}, &answer, NULL);
    if (status < 0)
        return peer_lost(&link->peer, status, error);
    *slab = (struct slab){answer.slab, answer.remote_key, answer.remote_address};
    return explain_answer(link, &answer, error);
}

int link_return_slab(struct link *link, const struct slab *slab, struct error *error)
{
    struct wire_answer answer;
    int status = call(link, (struct wire_call){WIRE_RETURN, slab->id}, &answer, NULL);
    if (status < 0)
        return peer_lost(&link->peer, status, error);
    return explain_answer(link, &answer, error);
}
