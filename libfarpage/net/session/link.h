#pragma once

#include "base/error.h"
#include "net/transfer/transfer.h"
#include "net/wire/credentials.h"
#include "net/wire/wire.h"
#include "settings/address.h"

#include <stdbool.h>
#include <stdint.h>

/* A job's session with one memory server. The server takes its slabs back when it ends. */
struct link;
struct arena;
struct data_path;
struct peer;
struct settings;

/* Connects, shakes hands and settles the transport, all within `timeout`. */
int link_open(const struct address *address, const struct credentials *credentials,
              uint64_t timeout, struct link **link, struct error *error);

/* The same with a job's timeout and traffic class, and as much locked memory as it may have. */
int link_open_for_job(const struct address *address, const struct credentials *credentials,
                      const struct settings *settings, struct link **link, struct error *error);

/* The same without connecting, which link_renew() does. Until then it has a name and no more. */
int link_create_for_job(const struct address *address, const struct credentials *credentials,
                        const struct settings *settings, struct link **link, struct error *error);

/* Whether a failure to connect means that the server is down, and not that it is the wrong one. */
bool link_failure_may_pass(int code);

/* Makes a call that is blocked in another thread, and all later ones, fail. None can resume. */
void link_interrupt(struct link *link);

/* Close its channels first. Waits briefly until the server has taken its slabs back. */
void link_close(struct link *link);

/* What it takes to open more connections in the present session. Valid until the link is closed. */
const struct peer *link_peer(const struct link *link);

const char *link_name(const struct link *link);         /* HOST:PORT */
enum transport link_transport(const struct link *link); /* Never TRANSPORT_AUTO. */
uint64_t link_slab_bytes(const struct link *link);      /* A multiple of 1 MiB, 8 MiB at most. */

/*
 * One thread at a time may make these calls. They wait for as long as the connection lives,
 * because a frozen server still serves RDMA. -ENOSPC: the server is full or drained, and the link
 * is intact. After a lost connection they all fail until link_resume() succeeds.
 */
int link_borrow_slab(struct link *link, struct slab *slab, struct error *error);
int link_return_slab(struct link *link, const struct slab *slab, struct error *error);

/* What the server said of itself in its latest answer. For the thread that makes the calls. */
struct wire_server_usage link_server_usage(const struct link *link);

/* Renews that, tells `drainability`, and keeps handles in use. Call it a few times a second. */
int link_poll(struct link *link, enum wire_drainability drainability, struct error *error);

/*
 * Makes a call that is blocked in another thread, and all others until the next link_resume(),
 * fail. The server sees nothing of it. Any thread may call it at any time.
 */
void link_abort_call(struct link *link);

/*
 * Takes up the session on a new connection, which is made before the old one is closed. After
 * success no earlier channel can write any more, and a call that failed has been undone if it was
 * a borrow and completed if it was a return. It may run while another thread opens a channel.
 *
 * A link that chose RDMA by itself goes on over TCP if only that still connects.
 * -ESTALE: the server answers, but no longer has the session or its slabs.
 * -ECONNREFUSED: its machine answers, and nothing listens there.
 */
int link_resume(struct link *link, uint64_t timeout, struct error *error);

/* Begins the first session, or a new one after -ESTALE. Old channels may still be reaped. */
int link_renew(struct link *link, uint64_t timeout, struct error *error);

/* By their addresses, and by a random number that a server draws when it starts. */
bool link_same_host(const struct link *a, const struct link *b);
bool link_same_server(const struct link *a, const struct link *b);

/* For a channel. A link that chose RDMA by itself settles on TCP if locked memory has run out. */
int link_open_data_path(struct link *link, struct arena *arena, uint32_t depth,
                        struct data_path **data_path, struct error *error);
