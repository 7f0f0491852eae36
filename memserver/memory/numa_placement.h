#pragma once

#include "net/wire/endpoint.h"

enum {
    NETWORK_CARD_NODE = -1
};

/*
 * Places the calling thread, the threads that it starts later and all their memory on a NUMA node.
 * For NETWORK_CARD_NODE, that is the node of the card behind `endpoint`, if it has just one.
 */
int numa_placement_apply(int node, const union endpoint *endpoint, struct error *error);
