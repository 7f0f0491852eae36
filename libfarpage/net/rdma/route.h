#pragma once

/* Finds the address at which a server can be reached over RDMA. */

#include "net/wire/peer.h"

enum {
    MAX_RDMA_CANDIDATES = WIRE_MAX_RDMA_ADDRESSES + 1
};

/* Lists the addresses worth trying, best first, and returns how many there are. */
size_t rdma_route_candidates(const struct peer *peer, union endpoint found[MAX_RDMA_CANDIDATES]);

/* Tries them, and fills in `peer->rdma` from the first that connects. */
int rdma_route_find(struct peer *peer, uint64_t timeout, struct error *error);

/* Whether the address that was found still connects. */
int rdma_route_check(const struct peer *peer, uint64_t timeout, struct error *error);

/* Whether both ends have a card, so that the user has reason to expect RDMA. */
bool rdma_route_is_expected(const struct peer *peer);
