/* The server's side of the handshake, after which each connection goes to what serves its kind. */
#include "tcp/connection.h"

#include "base/log.h"
#include "diagnostics/counters.h"
#include "diagnostics/log_limit.h"
#include "net/wire/socket_io.h"
#include "rdma/offer.h"
#include "session/administration.h"
#include "session/control.h"
#include "tcp/calls.h"
#include "tcp/data.h"

#include <errno.h>
#include <stdlib.h>

struct visitor {
    struct member member;
    struct server *server;
    struct pass pass;
    struct tunnel tunnel;
    struct deadline handshake; /* One for all of it, however slowly its bytes come. */
    char name[ADDRESS_TEXT_BYTES];
};

/* Each of these three leaves a failure to show itself at the next receive. */
static void send_welcome(struct visitor *visitor, const struct wire_welcome *welcome)
{
    tunnel_send(&visitor->tunnel, welcome, sizeof *welcome, &visitor->handshake);
}

static void welcome(struct visitor *visitor)
{
    send_welcome(visitor, &visitor->server->welcome);
}

/* Tells a stranger nothing of the server but its version. */
static void send_status(struct visitor *visitor, enum wire_status status)
{
    send_welcome(visitor,
                 &(struct wire_welcome){.preamble = wire_own_preamble(), .status = status});
}

static void refuse(struct visitor *visitor, enum wire_status status)
{
    static struct throttle throttles[WIRE_SESSION_CROWDED + 1];
    throttle_warn(&throttles[status], "refused %s: %s", visitor->name, wire_status_text(status));
    send_status(visitor, status);
}

static bool receive(struct visitor *visitor, void *message, size_t bytes)
{
    int status = tunnel_receive(&visitor->tunnel, message, bytes, &visitor->handshake);
    if (status < 0)
        log_line(LOG_DEBUG, "%s did not finish its handshake", visitor->name);
    return status == 0;
}

static bool receive_hello(struct visitor *visitor, struct wire_hello *hello)
{
    static struct throttle noise;
    static struct throttle other_versions;
    const size_t preamble_bytes = sizeof hello->preamble;
    if (!receive(visitor, hello, preamble_bytes))
        return false;
    if (!wire_is_farpage(&hello->preamble)) {
        throttle_warn(&noise, "refused %s: it is not a farpage client", visitor->name);
        return false;
    }
    if (hello->preamble.version != WIRE_VERSION) {
        throttle_warn(&other_versions,
                      "refused %s: it speaks protocol version %u, and this server version %d; "
                      "install the same release on both machines",
                      visitor->name, hello->preamble.version, WIRE_VERSION);
        send_status(visitor, WIRE_WRONG_VERSION);
        return false;
    }
    return receive(visitor, (char *)hello + preamble_bytes, sizeof *hello - preamble_bytes);
}

static bool secure(struct visitor *visitor)
{
    static struct throttle wrong_keys;
    if (!visitor->server->key) {
        refuse(visitor, WIRE_KEYLESS);
        return false;
    }
    send_status(visitor, WIRE_OK);
    int status =
        tunnel_secure(&visitor->tunnel, TUNNEL_SERVER, visitor->server->key, &visitor->handshake);
    if (status == -EKEYREJECTED)
        throttle_warn(&wrong_keys, "refused %s: it has the wrong key", visitor->name);
    else if (status < 0)
        log_line(LOG_DEBUG, "%s did not finish its TLS handshake", visitor->name);
    return status == 0;
}

static bool admit(struct visitor *visitor, enum precedence precedence)
{
    return gate_admit(&visitor->server->gate, &visitor->pass, precedence);
}

/* A job that hung up keeps its place, like its slabs, only until another needs it. */
static bool admit_job(struct visitor *visitor, enum precedence precedence)
{
    return admit(visitor, precedence) ||
           (roster_give_up_one(&visitor->server->roster) && admit(visitor, PRECEDENCE_REPLACEMENT));
}

static void serve_control(struct visitor *visitor)
{
    struct server *server = visitor->server;
    struct wire_introduction introduction;
    if (!receive(visitor, &introduction, sizeof introduction))
        return;
    introduction.title[WIRE_TITLE_BYTES - 1] = '\0';
    if (!admit_job(visitor, PRECEDENCE_NEW_JOB)) {
        refuse(visitor, WIRE_CROWDED);
        return;
    }
    struct tenant *tenant =
        roster_admit(&server->roster, visitor->name, introduction.title, visitor->tunnel.socket);
    if (!tenant) {
        refuse(visitor, WIRE_NO_MEMORY);
        return;
    }

    struct wire_welcome with_secret = server->welcome;
    rdma_offer_describe(server, &with_secret);
    with_secret.session = tenant_number(tenant);
    with_secret.token = session_token(tenant_session(tenant));
    send_welcome(visitor, &with_secret);
    /* One that gave up before its first call, as in a frozen server's backlog, needs no grace. */
    struct wire_call call;
    if (receive(visitor, &call, sizeof call))
        control_serve(server, tenant, call, &visitor->tunnel);
    else
        roster_dismiss(&server->roster, tenant);
}

static void serve_resumption(struct visitor *visitor, const struct wire_hello *hello)
{
    struct wire_call call;
    welcome(visitor);
    if (receive(visitor, &call, sizeof call) && admit(visitor, PRECEDENCE_REPLACEMENT))
        control_resume(visitor->server, hello, call, &visitor->tunnel);
}

static void serve_administrator(struct visitor *visitor)
{
    if (!admit(visitor, PRECEDENCE_ESTABLISHED)) {
        refuse(visitor, WIRE_CROWDED);
        return;
    }
    welcome(visitor);
    administration_serve(visitor->server, &visitor->tunnel);
}

/* The thread may still carry out the writes that it has received. */
static bool cut(struct member *member)
{
    shutdown(((struct visitor *)member)->tunnel.socket, SHUT_RDWR);
    return true;
}

static void serve_member(struct visitor *visitor, const struct wire_hello *hello)
{
    struct session *session;
    visitor->member.cut = cut;
    enum wire_status status =
        roster_join(&visitor->server->roster, hello, &visitor->member, &session);
    if (status != WIRE_OK) {
        refuse(visitor, status);
        return;
    }
    if (admit_job(visitor, PRECEDENCE_ESTABLISHED)) {
        welcome(visitor);
        if (hello->purpose == WIRE_DATA)
            tcp_data_serve(session, visitor->tunnel.socket);
        else
            tcp_calls_serve(visitor->server, session, visitor->tunnel.socket);
    } else {
        refuse(visitor, WIRE_CROWDED);
    }
    session_leave(session, &visitor->member);
}

static void serve(struct visitor *visitor)
{
    struct wire_hello hello;
    if (!receive_hello(visitor, &hello) ||
        (hello.purpose == WIRE_TLS && !(secure(visitor) && receive_hello(visitor, &hello))))
        return;

    bool is_secured = visitor->tunnel.tls != NULL;
    if (!is_secured && (hello.purpose == WIRE_DATA || hello.purpose == WIRE_CALLS))
        serve_member(visitor, &hello);
    else if (!is_secured && visitor->server->key)
        refuse(visitor, WIRE_KEY_NEEDED);
    else if (hello.purpose == WIRE_CONTROL)
        serve_control(visitor);
    else if (hello.purpose == WIRE_RESUMPTION)
        serve_resumption(visitor, &hello);
    else if (hello.purpose == WIRE_ADMINISTRATION)
        serve_administrator(visitor);
    else
        refuse(visitor, WIRE_BAD_REQUEST);
}

static void *attend(void *argument)
{
    struct visitor *visitor = argument;
    pthread_detach(pthread_self());
    stream_tune(visitor->tunnel.socket);
    visitor->handshake = deadline_after(visitor->server->handshake_timeout);
    serve(visitor);
    if (!visitor->pass.is_admitted)
        tally.refused_connections++;
    stream_finish(visitor->tunnel.socket);
    gate_leave(&visitor->server->gate, &visitor->pass);
    tunnel_close(&visitor->tunnel);
    free(visitor);
    return NULL;
}

int visitor_start(struct server *server, int socket, const union endpoint *origin)
{
    struct visitor *visitor = malloc(sizeof *visitor);
    if (!visitor)
        return -ENOMEM;
    *visitor = (struct visitor){.server = server, .tunnel = {.socket = socket}};
    endpoint_format(origin, visitor->name);
    gate_enter(&server->gate, &visitor->pass, socket);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, attend, visitor);
    if (failure) {
        gate_leave(&server->gate, &visitor->pass);
        free(visitor);
    }
    return -failure;
}
