#include "rdma/offer.h"

#include "base/log.h"
#include "memory/registration.h"
#include "net/rdma/completions.h"
#include "net/rdma/device.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

enum {
    LISTEN_ATTEMPTS = 16,
    BACKLOG = 1024,
    MOST_READS = 128
};

struct device_limits {
    uint64_t reads; /* In flight: the least of any device, since jobs hear it before they choose. */
    uint64_t regions; /* The most of any. 0: there is no device. */
};

static struct device_limits prepare_devices(void)
{
    int count = 0;
    struct ibv_context **devices = rdma_get_devices(&count);
    struct device_limits all = {MOST_READS, 0};
    for (int i = 0; devices && i < count; i++) {
        struct ibv_device_attr limits;
        /* Each connection tries this again, so the device's limits count either way. */
        int status = completions_prepare(devices[i]);
        if (status < 0)
            log_line(LOG_WARN, "cannot prepare the RDMA device %s: %s",
                     ibv_get_device_name(devices[i]->device), strerror(-status));
        if (ibv_query_device(devices[i], &limits) != 0 || limits.max_qp_rd_atom <= 0)
            continue;
        all.reads = min_u64(all.reads, (uint64_t)limits.max_qp_rd_atom);
        all.regions = max_u64(all.regions, (uint64_t)limits.max_mr);
    }
    if (devices)
        rdma_free_devices(devices);
    return all;
}

/* Returns the port, or 0. The listener lasts as long as the process. */
static uint16_t listen_on_free_port(struct rdma_event_channel *events, const union endpoint *host,
                                    int traffic_class)
{
    /* The connection manager picks a port without knowing which ones TCP has taken. */
    for (int attempt = 0; attempt < LISTEN_ATTEMPTS; attempt++) {
        union endpoint any_port = endpoint_with_port(host, 0);
        int one_family = 1;
        struct rdma_cm_id *id;
        if (rdma_create_id(events, &id, NULL, RDMA_PS_TCP) != 0)
            break;
        rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof one_family);
        /* Only iWARP heeds the listener's class. On RoCE both directions take the job's. */
        if (rdma_device_set_traffic_class(id, traffic_class) == 0 &&
            rdma_bind_addr(id, &any_port.any) == 0 && rdma_listen(id, BACKLOG) == 0)
            return ntohs(rdma_get_src_port(id));
        bool port_taken = errno == EADDRINUSE;
        rdma_destroy_id(id);
        if (!port_taken)
            break;
    }
    return 0;
}

/*
 * A listener on a device's own address would end with that device. One on the wildcard or on
 * loopback outlives it, and the kernel extends it to each device that is added.
 */
static enum wire_rdma_offer make_offer(struct server *server, struct rdma_event_channel *events,
                                       const union endpoint *endpoint, int traffic_class)
{
    static const union endpoint wildcards[] = {{.ipv4.sin_family = AF_INET},
                                               {.ipv6.sin6_family = AF_INET6}};
    struct wire_welcome *welcome = &server->welcome;
    struct device_limits limits = prepare_devices();
    if (limits.regions == 0 || fcntl(events->fd, F_SETFL, O_NONBLOCK) != 0)
        return WIRE_RDMA_UNUSABLE;
    if (!registration_plan(&server->allocator, limits.regions))
        return WIRE_RDMA_LOCK_LIMIT;

    welcome->rdma_reads = (uint8_t)limits.reads;
    welcome->has_traffic_class = traffic_class >= 0;
    welcome->traffic_class = traffic_class >= 0 ? (uint8_t)traffic_class : 0;
    server->lists_rdma_addresses = !endpoint_is_loopback(endpoint);
    for (size_t i = 0; i < COUNT_OF(wildcards); i++) {
        const union endpoint *host = server->lists_rdma_addresses ? &wildcards[i] : endpoint;
        if (host->any.sa_family == wildcards[i].any.sa_family)
            welcome->rdma_ports[i] = listen_on_free_port(events, host, traffic_class);
    }
    return welcome->rdma_ports[0] || welcome->rdma_ports[1] ? WIRE_RDMA_OFFERED
                                                            : WIRE_RDMA_UNUSABLE;
}

void rdma_offer_open(struct server *server, const union endpoint *endpoint, int traffic_class)
{
    struct wire_welcome *welcome = &server->welcome;
    struct rdma_event_channel *events = rdma_create_event_channel();
    welcome->rdma_offer =
        events ? make_offer(server, events, endpoint, traffic_class) : WIRE_RDMA_UNUSABLE;
    if (welcome->rdma_offer == WIRE_RDMA_OFFERED) {
        server->rdma_events = events;
        log_line(LOG_INFO, "serving RDMA on port %u for IPv4, and %u for IPv6",
                 welcome->rdma_ports[0], welcome->rdma_ports[1]);
        return;
    }
    if (events)
        rdma_destroy_event_channel(events);
    if (welcome->rdma_offer == WIRE_RDMA_LOCK_LIMIT)
        log_line(LOG_WARN, "serving only TCP: RDMA needs to lock 8 MiB at least; raise `ulimit -l` "
                           "(LimitMEMLOCK=infinity under systemd)");
    else if (rdma_device_has_active_port() && !endpoint_is_loopback(endpoint))
        log_line(LOG_WARN, "serving only TCP: cannot open the RDMA device; run `farpage doctor`");
    else
        log_line(LOG_INFO, "serving only TCP: there is no RDMA device to use");
}

/* Only the connection manager knows which device is behind a bond, a VLAN or IPoIB. */
static bool has_rdma_device(union endpoint *host)
{
    struct rdma_cm_id *id;
    if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0)
        return false;
    bool found = rdma_bind_addr(id, &host->any) == 0 && id->verbs;
    rdma_destroy_id(id);
    return found;
}

/* A link-local address means nothing without the name of the job's own interface. */
static bool is_reachable(const struct ifaddrs *interface, sa_family_t family, union endpoint *host)
{
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != family ||
        (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    host->any.sa_family = family;
    memcpy(host, interface->ifa_addr, endpoint_bytes(host));
    return family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&host->ipv6.sin6_addr);
}

static void list_addresses(const struct ifaddrs *interfaces, sa_family_t family,
                           struct wire_welcome *welcome)
{
    for (const struct ifaddrs *at = interfaces;
         at && welcome->rdma_address_count < WIRE_MAX_RDMA_ADDRESSES; at = at->ifa_next) {
        union endpoint host = {.ipv6 = {0}};
        if (is_reachable(at, family, &host) && has_rdma_device(&host))
            welcome->rdma_addresses[welcome->rdma_address_count++] = endpoint_to_wire(&host);
    }
}

void rdma_offer_describe(const struct server *server, struct wire_welcome *welcome)
{
    struct ifaddrs *interfaces;
    if (!rdma_device_has_active_port()) {
        welcome->rdma_offer = WIRE_RDMA_NO_DEVICE;
    } else if (server->lists_rdma_addresses && getifaddrs(&interfaces) == 0) {
        list_addresses(interfaces, AF_INET, welcome);
        list_addresses(interfaces, AF_INET6, welcome);
        freeifaddrs(interfaces);
    }
}
