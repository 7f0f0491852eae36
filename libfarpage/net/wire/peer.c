#include "net/wire/peer.h"

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "net/wire/proof.h"
#include "net/wire/socket_io.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_SLAB_BYTES (8 * MIB)
#define READY_PREFIX "listening on "

int peer_lost(const struct peer *peer, int code, struct error *error)
{
    return error_set(error, code,
                     "lost the connection to server %s (%s); check the server's log and the "
                     "network",
                     peer->name, strerror(-code));
}

int peer_silent_for(const struct peer *peer, uint64_t time, struct error *error)
{
    return error_set(error, -ETIMEDOUT,
                     "server %s has not answered for %s; check that farpage-memserver is running "
                     "there, or raise --server-timeout",
                     peer->name, DURATION_TEXT(time));
}

int peer_silent(const struct peer *peer, struct error *error)
{
    return peer_silent_for(peer, peer->timeout, error);
}

int peer_failed(const struct peer *peer, int code, const struct deadline *deadline,
                struct error *error)
{
    /* The kernel also gives ETIMEDOUT, when keepalive finds the other machine gone. */
    bool ran_out = code == -ETIMEDOUT && deadline->patience.waited >= deadline->limit;
    return ran_out ? peer_silent_for(peer, deadline->limit, error) : peer_lost(peer, code, error);
}

static int unreachable(const struct peer *peer, int code, struct error *error)
{
    return error_set(error, code,
                     "cannot reach server %s (%s); start farpage-memserver there, or correct "
                     "--servers",
                     peer->name, strerror(-code));
}

static int not_farpage(const struct peer *peer, struct error *error)
{
    return error_set(error, -EPROTO,
                     "%s is not a farpage memory server; give --servers the address that "
                     "farpage-memserver printed",
                     peer->name);
}

static int refused(const struct peer *peer, uint32_t status, struct error *error)
{
    switch (status) {
    case WIRE_KEY_NEEDED:
        return error_set(error, -EKEYREJECTED,
                         "server %s needs the pool's key, and none was given; name its file with "
                         "--key-file or FARPAGE_KEY_FILE",
                         peer->name);
    case WIRE_KEYLESS:
        return error_set(
            error, -EKEYREJECTED,
            "server %s has no key, so it cannot show that it belongs to the pool; start "
            "it with --key-file, or leave out --key-file here",
            peer->name);
    case WIRE_CROWDED:
        return error_set(error, -ECONNABORTED,
                         "server %s has too many connections; raise its --max-connections, or use "
                         "another server",
                         peer->name);
    default:
        return error_set(error, -ECONNABORTED,
                         "server %s refused the connection (%s); check the server's log",
                         peer->name, wire_status_text(status));
    }
}

static int greet(const struct peer *peer, struct tunnel *tunnel, const struct wire_hello *hello,
                 struct wire_welcome *welcome, struct deadline *deadline, struct error *error)
{
    const size_t preamble_bytes = sizeof welcome->preamble;
    int status = tunnel_send(tunnel, hello, sizeof *hello, deadline);
    if (status == 0 && hello->purpose == WIRE_CONTROL)
        status = tunnel_send(tunnel, &peer->introduction, sizeof peer->introduction, deadline);
    if (status == 0)
        status = tunnel_receive(tunnel, welcome, preamble_bytes, deadline);
    bool has_met = peer->welcome.slab_bytes != 0;
    if (status == -ETIMEDOUT || (status < 0 && has_met))
        return peer_failed(peer, status, deadline, error);
    if (status < 0)
        return error_set(error, status,
                         "%s hung up without a greeting: it is overloaded, or not a farpage "
                         "memory server; check its log and --servers",
                         peer->name);
    if (!wire_is_farpage(&welcome->preamble))
        return not_farpage(peer, error);
    if (welcome->preamble.version != WIRE_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "server %s speaks protocol version %u, and this farpage version %d; "
                         "install the same release on both machines, and restart the server",
                         peer->name, welcome->preamble.version, WIRE_VERSION);

    status = tunnel_receive(tunnel, (char *)welcome + preamble_bytes,
                            sizeof *welcome - preamble_bytes, deadline);
    if (status < 0)
        return peer_failed(peer, status, deadline, error);
    return welcome->status == WIRE_OK ? 0 : refused(peer, welcome->status, error);
}

static int secure(const struct peer *peer, struct tunnel *tunnel, struct deadline *deadline,
                  struct error *error)
{
    struct wire_hello hello = {.preamble = wire_own_preamble(), .purpose = WIRE_TLS};
    struct wire_welcome welcome = {0};
    int status = greet(peer, tunnel, &hello, &welcome, deadline, error);
    if (status < 0)
        return status;
    status = tunnel_secure(tunnel, TUNNEL_CLIENT, &peer->key, deadline);
    if (status == -EKEYREJECTED)
        return error_set(error, status,
                         "wrong key for server %s; give --key-file a copy of the file that the "
                         "server was started with",
                         peer->name);
    return status < 0 ? peer_failed(peer, status, deadline, error) : 0;
}

/* Closes the tunnel after a failure. */
static int shake_hands(const struct peer *peer, struct tunnel *tunnel, struct wire_hello hello,
                       struct wire_welcome *welcome, struct deadline *deadline, struct error *error)
{
    bool is_member = hello.purpose == WIRE_DATA || hello.purpose == WIRE_CALLS;
    int status = peer->has_key && !is_member ? secure(peer, tunnel, deadline, error) : 0;
    if (status == 0)
        status = greet(peer, tunnel, &hello, welcome, deadline, error);
    if (status == 0 &&
        (!welcome->slab_bytes || welcome->slab_bytes % MIB || welcome->slab_bytes > MAX_SLAB_BYTES))
        status = not_farpage(peer, error);
    if (status < 0)
        tunnel_close(tunnel);
    return status;
}

/* Each address gets a share of the time, so that one that drops packets does not hide the next. */
static int connect_to_any(struct peer *peer, const struct address *address,
                          struct deadline *deadline, struct error *error)
{
    union endpoint endpoints[MAX_ENDPOINTS];
    struct error reason;
    int count = endpoint_resolve(address, endpoints, &reason);
    if (count < 0)
        return error_set(error, count,
                         "cannot find server %s (%s); correct the host name in --servers",
                         peer->name, reason.text);

    int socket = -EHOSTUNREACH;
    for (int i = 0; i < count && socket < 0; i++) {
        struct deadline share =
            deadline_after(deadline_remaining(deadline) / (uint64_t)(count - i));
        share.alarm = deadline->alarm;
        peer->endpoint = endpoints[i];
        socket = socket_connect(&peer->endpoint, &share);
        deadline_charge(deadline, &share);
    }
    return socket < 0 ? unreachable(peer, socket, error) : socket;
}

int peer_meet(struct peer *peer, const struct address *address,
              const struct credentials *credentials, enum wire_purpose purpose,
              struct tunnel *tunnel, struct deadline *deadline, struct error *error)
{
    *peer = (struct peer){.timeout = deadline->limit, .has_key = credentials && credentials->key};
    address_format(address, peer->name);
    if (credentials && credentials->key)
        peer->key = *credentials->key;
    if (credentials && credentials->job_name)
        snprintf(peer->introduction.title, WIRE_TITLE_BYTES, "%s", credentials->job_name);

    int socket = connect_to_any(peer, address, deadline, error);
    *tunnel = (struct tunnel){.socket = socket < 0 ? -1 : socket};
    struct wire_hello hello = {.preamble = wire_own_preamble(), .purpose = purpose};
    return socket < 0 ? socket : shake_hands(peer, tunnel, hello, &peer->welcome, deadline, error);
}

/* The name is not resolved again, because no deadline binds the resolver. */
static int revisit(const struct peer *peer, struct tunnel *tunnel, struct wire_hello hello,
                   struct wire_welcome *welcome, struct deadline *deadline, struct error *error)
{
    int socket = socket_connect(&peer->endpoint, deadline);
    *tunnel = (struct tunnel){.socket = socket < 0 ? -1 : socket};
    return socket < 0 ? peer_failed(peer, socket, deadline, error)
                      : shake_hands(peer, tunnel, hello, welcome, deadline, error);
}

int peer_meet_again(struct peer *peer, const struct peer *earlier, struct tunnel *tunnel,
                    struct deadline *deadline, struct error *error)
{
    *peer = *earlier;
    struct wire_hello hello = {.preamble = wire_own_preamble(), .purpose = WIRE_CONTROL};
    int status = revisit(earlier, tunnel, hello, &peer->welcome, deadline, error);
    if (status < 0 || peer->welcome.slab_bytes == earlier->welcome.slab_bytes)
        return status;
    tunnel_close(tunnel);
    return error_set(error, -EPROTO,
                     "server %s has come back with slabs of another size; install the same "
                     "release on both machines",
                     peer->name);
}

static struct wire_hello signed_hello(const struct peer *peer, enum wire_purpose purpose,
                                      uint64_t serial)
{
    struct wire_hello hello = {wire_own_preamble(), purpose, peer->welcome.session, serial, {0}};
    proof_sign(&hello, &peer->welcome.token);
    return hello;
}

/* Attempts have numbers of their own, so the hello needs none. */
int peer_offer_resumption(const struct peer *peer, struct tunnel *tunnel, struct deadline *deadline,
                          struct error *error)
{
    struct wire_welcome welcome = {0};
    return revisit(peer, tunnel, signed_hello(peer, WIRE_RESUMPTION, 0), &welcome, deadline, error);
}

struct wire_hello peer_member_hello(const struct peer *peer, enum wire_purpose purpose)
{
    /* One count serves all sessions, since a server does not mind gaps. */
    static _Atomic uint64_t serial;
    return signed_hello(peer, purpose, ++serial);
}

int peer_join_session(const struct peer *peer, enum wire_purpose purpose, struct error *error)
{
    struct deadline deadline = deadline_after(peer->timeout);
    struct wire_welcome welcome = {0};
    struct tunnel clear;
    int status =
        revisit(peer, &clear, peer_member_hello(peer, purpose), &welcome, &deadline, error);
    return status < 0 ? status : clear.socket;
}

/* Keeps as much of the line as fits. */
static int read_line(int input, struct deadline *deadline, char *line, size_t size)
{
    for (size_t length = 0;;) {
        char byte;
        int status = deadline_poll(deadline, input, POLLIN);
        if (status < 0)
            return status;
        if (read(input, &byte, 1) != 1)
            return -EPIPE;
        line[length] = '\0';
        if (byte == '\n')
            return 0;
        if (length < size - 1)
            line[length++] = byte;
    }
}

/* A Slurm site's task prolog may print lines of its own first. */
int peer_await_listening(int output, struct deadline *deadline, struct address *address,
                         struct error *error)
{
    char line[sizeof READY_PREFIX + ADDRESS_TEXT_BYTES];
    int status;
    while ((status = read_line(output, deadline, line, sizeof line)) == 0)
        if (starts_with(line, READY_PREFIX))
            return address_parse(line + strlen(READY_PREFIX), address, error);
    return status;
}
