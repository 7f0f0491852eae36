#pragma once

/* What channels need of their link. */

#include "net/session/link.h"
#include "net/wire/peer.h"

#include <stdbool.h>

/* Settles on TCP from now on. False if the user asked for RDMA by name. */
bool link_give_up_rdma(struct link *link);

bool link_channels_roam(const struct link *link);
