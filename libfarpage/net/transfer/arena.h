#pragma once

/* What the RDMA transport needs of an arena. */

#include "net/session/channel.h"

#include <infiniband/verbs.h>

/* The region, and its protection domain, last as long as the arena. */
int arena_register(struct arena *arena, struct ibv_context *device, struct ibv_mr **region);

/* A registered byte that nobody reads. */
uint8_t *arena_scratch(const struct arena *arena);
