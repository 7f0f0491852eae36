#include "net/wire/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

int endpoint_resolve(const struct address *address, union endpoint found[MAX_ENDPOINTS],
                     struct error *error)
{
    struct addrinfo *results;
    int failure =
        getaddrinfo(address->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results);
    if (failure)
        return error_set(error, -EHOSTUNREACH, "%s", gai_strerror(failure));

    int count = 0;
    for (struct addrinfo *at = results; at && count < MAX_ENDPOINTS; at = at->ai_next) {
        union endpoint endpoint = {.ipv6 = {0}};
        memcpy(&endpoint, at->ai_addr, at->ai_addrlen);
        found[count++] = endpoint_with_port(&endpoint, address->port);
    }
    freeaddrinfo(results);
    return count;
}

static bool is_ipv4(const union endpoint *endpoint)
{
    return endpoint->any.sa_family == AF_INET;
}

socklen_t endpoint_bytes(const union endpoint *endpoint)
{
    return is_ipv4(endpoint) ? sizeof endpoint->ipv4 : sizeof endpoint->ipv6;
}

uint16_t endpoint_port(const union endpoint *endpoint)
{
    return ntohs(is_ipv4(endpoint) ? endpoint->ipv4.sin_port : endpoint->ipv6.sin6_port);
}

union endpoint endpoint_with_port(const union endpoint *endpoint, uint16_t port)
{
    union endpoint changed = *endpoint;
    if (is_ipv4(endpoint))
        changed.ipv4.sin_port = htons(port);
    else
        changed.ipv6.sin6_port = htons(port);
    return changed;
}

bool endpoint_same_host(const union endpoint *a, const union endpoint *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (is_ipv4(a))
        return a->ipv4.sin_addr.s_addr == b->ipv4.sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&a->ipv6.sin6_addr, &b->ipv6.sin6_addr) &&
           a->ipv6.sin6_scope_id == b->ipv6.sin6_scope_id;
}

bool endpoint_is_loopback(const union endpoint *endpoint)
{
    if (is_ipv4(endpoint))
        return ntohl(endpoint->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&endpoint->ipv6.sin6_addr);
}

bool endpoint_is_wildcard(const union endpoint *endpoint)
{
    if (is_ipv4(endpoint))
        return endpoint->ipv4.sin_addr.s_addr == htonl(INADDR_ANY);
    return IN6_IS_ADDR_UNSPECIFIED(&endpoint->ipv6.sin6_addr);
}

struct wire_address endpoint_to_wire(const union endpoint *endpoint)
{
    struct in6_addr host = {.s6_addr32 = {0, 0, htonl(UINT16_MAX), endpoint->ipv4.sin_addr.s_addr}};
    struct wire_address address;
    memcpy(&address, is_ipv4(endpoint) ? &host : &endpoint->ipv6.sin6_addr, sizeof address);
    return address;
}

union endpoint endpoint_from_wire(const struct wire_address *address)
{
    struct in6_addr host;
    memcpy(&host, address, sizeof host);
    if (IN6_IS_ADDR_V4MAPPED(&host))
        return (union endpoint){.ipv4 = {.sin_family = AF_INET, .sin_addr = {host.s6_addr32[3]}}};
    return (union endpoint){.ipv6 = {.sin6_family = AF_INET6, .sin6_addr = host}};
}

const char *endpoint_format(const union endpoint *endpoint, char text[ADDRESS_TEXT_BYTES])
{
    struct address address = {.host = "unknown", .port = endpoint_port(endpoint)};
    getnameinfo(&endpoint->any, endpoint_bytes(endpoint), address.host, sizeof address.host, NULL,
                0, NI_NUMERICHOST);
    return address_format(&address, text);
}
