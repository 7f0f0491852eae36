/* The server's side of the handshake, after which each connection goes to what serves its kind. */
#include "tcp/connection.h"

#include "base/log.h"
#include "base/thread.h"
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

struct tcp_connection {
    struct member member;
    struct server *server;
    struct connection_slot connection_slot;
    struct tunnel tunnel;
    struct deadline handshake; /* One for all of it, however slowly its bytes come. */
    char name[ADDRESS_TEXT_BYTES];
};

/* Each of these three leaves a failure to show itself at the next receive. */
static void send_welcome(struct tcp_connection *connection, const struct wire_welcome *welcome)
{
    tunnel_send(&connection->tunnel, welcome, sizeof *welcome, &connection->handshake);
}

static void welcome(struct tcp_connection *connection)
{
    send_welcome(connection, &connection->server->welcome);
}

/* Tells a pending connection nothing of the server but its version. */
static void send_status(struct tcp_connection *connection, enum wire_status status)
{
    send_welcome(connection,
                 &(struct wire_welcome){.preamble = wire_own_preamble(), .status = status});
}

static void refuse(struct tcp_connection *connection, enum wire_status status)
{
    static struct log_limit log_limits[WIRE_SESSION_CROWDED + 1];
    log_limit_warn(&log_limits[status], "refused %s: %s", connection->name,
                   wire_status_text(status));
    send_status(connection, status);
}

static bool receive(struct tcp_connection *connection, void *message, size_t bytes)
{
    int status = tunnel_receive(&connection->tunnel, message, bytes, &connection->handshake);
    if (status < 0)
        log_line(LOG_DEBUG, "%s did not finish its handshake", connection->name);
    return status == 0;
}

static bool receive_hello(struct tcp_connection *connection, struct wire_hello *hello)
{
    static struct log_limit noise;
    static struct log_limit other_versions;
    const size_t preamble_bytes = sizeof hello->preamble;
    if (!receive(connection, hello, preamble_bytes))
        return false;
    if (!wire_is_farpage(&hello->preamble)) {
        log_limit_warn(&noise, "refused %s: it is not a farpage client", connection->name);
        return false;
    }
    if (hello->preamble.version != WIRE_VERSION) {
        log_limit_warn(&other_versions,
                       "refused %s: it speaks protocol version %u, and this server version %d; "
                       "install the same release on both machines",
                       connection->name, hello->preamble.version, WIRE_VERSION);
        send_status(connection, WIRE_WRONG_VERSION);
        return false;
    }
    return receive(connection, (char *)hello + preamble_bytes, sizeof *hello - preamble_bytes);
}

static bool secure(struct tcp_connection *connection)
{
    static struct log_limit wrong_keys;
    if (!connection->server->key) {
        refuse(connection, WIRE_KEYLESS);
        return false;
    }
    send_status(connection, WIRE_OK);
    int status = tunnel_secure(&connection->tunnel, TUNNEL_SERVER, connection->server->key,
                               &connection->handshake);
    if (status == -EKEYREJECTED)
        log_limit_warn(&wrong_keys, "refused %s: it has the wrong key", connection->name);
    else if (status < 0)
        log_line(LOG_DEBUG, "%s did not finish its TLS handshake", connection->name);
    return status == 0;
}

static bool admit(struct tcp_connection *connection, enum precedence precedence)
{
    return connection_limit_admit(&connection->server->connection_limit,
                                  &connection->connection_slot, precedence);
}

/* A job that hung up keeps its place, like its slabs, only until another needs it. */
static bool admit_job(struct tcp_connection *connection, enum precedence precedence)
{
    return admit(connection, precedence) ||
           (job_table_give_up_one(&connection->server->job_table) &&
            admit(connection, PRECEDENCE_REPLACEMENT));
}

static void serve_control(struct tcp_connection *connection)
{
    struct server *server = connection->server;
    struct wire_introduction introduction;
    if (!receive(connection, &introduction, sizeof introduction))
        return;
    introduction.title[WIRE_TITLE_BYTES - 1] = '\0';
    if (!admit_job(connection, PRECEDENCE_NEW_JOB)) {
        refuse(connection, WIRE_CROWDED);
        return;
    }
    struct tenant *tenant = job_table_admit(&server->job_table, connection->name,
                                            introduction.title, connection->tunnel.socket);
    if (!tenant) {
        refuse(connection, WIRE_NO_MEMORY);
        return;
    }

    struct wire_welcome with_secret = server->welcome;
    rdma_offer_describe(server, &with_secret);
    with_secret.session = tenant_number(tenant);
    with_secret.token = session_token(tenant_session(tenant));
    send_welcome(connection, &with_secret);
    /* One that gave up before its first call, as in a frozen server's backlog, needs no grace. */
    struct wire_call call;
    if (receive(connection, &call, sizeof call))
        control_serve(server, tenant, call, &connection->tunnel);
    else
        job_table_dismiss(&server->job_table, tenant);
}

static void serve_resumption(struct tcp_connection *connection, const struct wire_hello *hello)
{
    struct wire_call call;
    welcome(connection);
    if (receive(connection, &call, sizeof call) && admit(connection, PRECEDENCE_REPLACEMENT))
        control_resume(connection->server, hello, call, &connection->tunnel);
}

static void serve_administrator(struct tcp_connection *connection)
{
    if (!admit(connection, PRECEDENCE_ESTABLISHED)) {
        refuse(connection, WIRE_CROWDED);
        return;
    }
    welcome(connection);
    administration_serve(connection->server, &connection->tunnel);
}

/* The thread may still carry out the writes that it has received. */
static bool cut(struct member *member)
{
    shutdown(((struct tcp_connection *)member)->tunnel.socket, SHUT_RDWR);
    return true;
}

static void serve_member(struct tcp_connection *connection, const struct wire_hello *hello)
{
    struct session *session;
    connection->member.cut = cut;
    enum wire_status status =
        job_table_join(&connection->server->job_table, hello, &connection->member, &session);
    if (status != WIRE_OK) {
        refuse(connection, status);
        return;
    }
    if (admit_job(connection, PRECEDENCE_ESTABLISHED)) {
        welcome(connection);
        if (hello->purpose == WIRE_DATA)
            tcp_data_serve(session, connection->tunnel.socket);
        else
            tcp_calls_serve(connection->server, session, connection->tunnel.socket);
    } else {
        refuse(connection, WIRE_CROWDED);
    }
    session_leave(session, &connection->member);
}

static void serve(struct tcp_connection *connection)
{
    struct wire_hello hello;
    if (!receive_hello(connection, &hello) ||
        (hello.purpose == WIRE_TLS && !(secure(connection) && receive_hello(connection, &hello))))
        return;

    bool is_secured = connection->tunnel.tls != NULL;
    if (!is_secured && (hello.purpose == WIRE_DATA || hello.purpose == WIRE_CALLS))
        serve_member(connection, &hello);
    else if (!is_secured && connection->server->key)
        refuse(connection, WIRE_KEY_NEEDED);
    else if (hello.purpose == WIRE_CONTROL)
        serve_control(connection);
    else if (hello.purpose == WIRE_RESUMPTION)
        serve_resumption(connection, &hello);
    else if (hello.purpose == WIRE_ADMINISTRATION)
        serve_administrator(connection);
    else
        refuse(connection, WIRE_BAD_REQUEST);
}

static void *run_connection(void *argument)
{
    struct tcp_connection *connection = argument;
    socket_tune(connection->tunnel.socket);
    connection->handshake = deadline_after(connection->server->handshake_timeout);
    serve(connection);
    if (!connection->connection_slot.is_admitted)
        counters.refused_connections++;
    stream_finish(connection->tunnel.socket);
    connection_limit_leave(&connection->server->connection_limit, &connection->connection_slot);
    tunnel_close(&connection->tunnel);
    free(connection);
    return NULL;
}

int tcp_connection_start(struct server *server, int socket, const union endpoint *origin)
{
    struct tcp_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    *connection = (struct tcp_connection){.server = server, .tunnel = {.socket = socket}};
    endpoint_format(origin, connection->name);
    connection_limit_enter(&server->connection_limit, &connection->connection_slot, socket);
    int status = thread_start(NULL, NULL, run_connection, connection);
    if (status < 0) {
        connection_limit_leave(&server->connection_limit, &connection->connection_slot);
        free(connection);
    }
    return status;
}
