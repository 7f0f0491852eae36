#pragma once

#include "base/address.h"
#include "base/error.h"

#include <stdint.h>

/* A job's session with one memory server. The server takes its slabs back when it ends. */
struct link;

/* A piece of a server's memory, lent to this job. */
struct slab {
    uint32_t id;
    uint32_t remote_key;
    uint64_t remote_address;
};

/* Connects, shakes hands and settles the transport, all within `timeout`. */
int link_open(const struct address *address, uint64_t timeout, struct link **link,
              struct error *error);

/* Makes a call that is blocked in another thread, and all later ones, fail. */
void link_interrupt(struct link *link);

/* Close its channels first. Waits briefly until the server has taken its slabs back. */
void link_close(struct link *link);

const char *link_name(const struct link *link);         /* HOST:PORT */
enum transport link_transport(const struct link *link); /* Never TRANSPORT_AUTO. */
uint64_t link_slab_bytes(const struct link *link);      /* A multiple of 1 MiB, 8 MiB at most. */

/*
 * One thread at a time may make these calls. They wait for as long as the connection lives,
 * because a frozen server still serves RDMA. -ENOSPC: the server is full, and the link is intact.
 */
int link_borrow_slab(struct link *link, struct slab *slab, struct error *error);
int link_return_slab(struct link *link, const struct slab *slab, struct error *error);
