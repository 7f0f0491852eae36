#include "net/rdma/route.h"

#include "net/rdma/connection.h"
#include "net/rdma/device.h"

#include <errno.h>

static size_t add_candidate(const struct peer *peer, const union endpoint *host,
                            union endpoint *found, size_t count)
{
    uint16_t port = peer->welcome.rdma_ports[host->any.sa_family == AF_INET6];
    for (size_t i = 0; i < count; i++)
        if (endpoint_same_host(&found[i], host))
            return count;
    if (port != 0)
        found[count++] = endpoint_with_port(host, port);
    return count;
}

/*
 * The address that the user named comes first if the server lists it. Otherwise it comes last,
 * because it may still be right: no server lists a link-local or a translated address.
 */
size_t rdma_route_candidates(const struct peer *peer, union endpoint found[MAX_RDMA_CANDIDATES])
{
    union endpoint listed[WIRE_MAX_RDMA_ADDRESSES];
    size_t length = min_u64(peer->welcome.rdma_address_count, WIRE_MAX_RDMA_ADDRESSES);
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        listed[i] = endpoint_from_wire(&peer->welcome.rdma_addresses[i]);
        if (endpoint_same_host(&listed[i], &peer->endpoint))
            count = add_candidate(peer, &listed[i], found, count);
    }
    for (size_t i = 0; i < length; i++)
        count = add_candidate(peer, &listed[i], found, count);
    return add_candidate(peer, &peer->endpoint, found, count);
}

static int check_offer(const struct peer *peer, struct error *error)
{
    switch (peer->welcome.rdma_offer) {
    case WIRE_RDMA_OFFERED:
        return 0;
    case WIRE_RDMA_LOCK_LIMIT:
        return rdma_connection_refuse(peer, -ENODEV, "it may lock too little memory",
                                      "raise its `ulimit -l`", error);
    case WIRE_RDMA_UNUSABLE:
        return rdma_connection_refuse(peer, -ENODEV, "it could not open its RDMA device",
                                      "run `farpage doctor` there and restart it", error);
    default:
        return rdma_connection_refuse(peer, -ENODEV, "it has no active RDMA device",
                                      "check `rdma link` there", error);
    }
}

static int explain_no_route(const struct peer *peer, struct error *error)
{
    if (peer->welcome.rdma_address_count > 0)
        return rdma_connection_refuse(
            peer, -EHOSTUNREACH, "no RDMA device of this machine has a route to any of its own",
            "give both machines an IP address on one RDMA network", error);
    if (endpoint_is_loopback(&peer->endpoint))
        return rdma_connection_refuse(peer, -EHOSTUNREACH, "it offers RDMA only on loopback",
                                      "have it --listen on another address", error);
    return rdma_connection_refuse(peer, -EHOSTUNREACH, "none of its RDMA devices has an IP address",
                                  "give one an address, with IPoIB on InfiniBand", error);
}

/*
 * A data connection ties the session to a device of the server, even if the answer never gets
 * back. So a probe goes first while there are other addresses to try.
 */
static int try_candidate(struct peer *peer, bool is_last, struct deadline *deadline,
                         struct error *error)
{
    struct rdma_admission admission = {0};
    int status = is_last ? 0 : rdma_connection_try(peer, WIRE_PROBE, &admission, deadline, error);
    if (status == 0)
        status = rdma_connection_try(peer, WIRE_DATA, &admission, deadline, error);
    peer->rdma.is_on_demand = admission.is_on_demand;
    return status;
}

int rdma_route_find(struct peer *peer, uint64_t timeout, struct error *error)
{
    int status = check_offer(peer, error);
    if (status < 0)
        return status;

    union endpoint candidates[MAX_RDMA_CANDIDATES];
    size_t count = rdma_route_candidates(peer, candidates);
    struct deadline deadline = deadline_after(timeout);
    int best = -EHOSTUNREACH; /* The first failure that says more than this one is reported. */
    for (size_t i = 0; i < count; i++) {
        /* An address that drops packets must not use up the time of those after it. */
        struct deadline share = deadline_after(deadline_remaining(&deadline) / (count - i));
        struct error reason;
        peer->rdma.endpoint = candidates[i];
        status = try_candidate(peer, i + 1 == count, &share, &reason);
        if (status == 0)
            return 0;
        deadline_charge(&deadline, &share);
        if (best == -EHOSTUNREACH) {
            best = status;
            *error = reason;
        }
    }
    return best == -EHOSTUNREACH ? explain_no_route(peer, error) : best;
}

int rdma_route_check(const struct peer *peer, uint64_t timeout, struct error *error)
{
    struct deadline deadline = deadline_after(timeout);
    struct rdma_admission admission;
    return rdma_connection_try(peer, WIRE_DATA, &admission, &deadline, error);
}

bool rdma_route_is_expected(const struct peer *peer)
{
    bool is_private =
        peer->welcome.rdma_address_count == 0 && endpoint_is_loopback(&peer->endpoint);
    return peer->welcome.rdma_offer != WIRE_RDMA_NO_DEVICE && !is_private &&
           rdma_device_has_active_port();
}
