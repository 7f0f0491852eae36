#include "memory/numa_placement.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <ifaddrs.h>
#include <numa.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NO_NODE = -1
};

static int node_of_interface(const char *name)
{
    char line[16];
    FILE *file = fopen(SHORT_TEXT("/sys/class/net/%s/device/numa_node", name), "re");
    if (!file)
        return NO_NODE;
    int node = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 10) : NO_NODE;
    fclose(file);
    return node;
}

static bool serves(const union endpoint *listener, const struct sockaddr *address)
{
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    return endpoint_is_wildcard(listener) ||
           endpoint_same_host(listener, (const union endpoint *)address);
}

static int node_of_network_card(const union endpoint *listener)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return NO_NODE;
    int found = NO_NODE;
    bool several = false;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        int node = serves(listener, at->ifa_addr) ? node_of_interface(at->ifa_name) : NO_NODE;
        if (node == NO_NODE)
            continue;
        several |= found != NO_NODE && found != node;
        found = node;
    }
    freeifaddrs(interfaces);
    return several ? NO_NODE : found;
}

/* Stays within the CPUs that the server was given. A node of memory alone, as CXL is, has none. */
static void run_on_node(int node)
{
    struct bitmask *cpus = numa_allocate_cpumask();
    if (numa_node_to_cpus(node, cpus) == 0) {
        for (unsigned cpu = 0; cpu < cpus->size; cpu++) {
            if (!numa_bitmask_isbitset(numa_all_cpus_ptr, cpu))
                numa_bitmask_clearbit(cpus, cpu);
        }
        if (numa_bitmask_weight(cpus) > 0)
            numa_sched_setaffinity(0, cpus);
    }
    numa_free_cpumask(cpus);
}

int numa_placement_apply(int node, const union endpoint *endpoint, struct error *error)
{
    bool chosen = node != NETWORK_CARD_NODE;
    if (numa_available() < 0)
        return chosen ? error_set(error, -ENOSYS,
                                  "--numa-node '%d': this system does not allow NUMA placement; "
                                  "leave the option out",
                                  node)
                      : 0;
    if (!chosen)
        node = node_of_network_card(endpoint);
    if (node == NO_NODE || !numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node))
        return chosen ? error_set(error, -EINVAL,
                                  "--numa-node '%d': there is no such node with memory for this "
                                  "server; `numactl --hardware` lists the nodes",
                                  node)
                      : 0;

    /* Binding would have the kernel kill the server, and every job with it, when the node fills. */
    numa_set_preferred(node);
    run_on_node(node);
    log_line(LOG_INFO, "using NUMA node %d", node);
    return 0;
}
