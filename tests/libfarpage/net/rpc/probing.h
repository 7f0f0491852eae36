#pragma once

/* A job that makes probe calls to a real server over RDMA. */

#include "base/units.h"
#include "net/rpc/rpc.h"
#include "net/session/link.h"
#include "server_fixture.h"

#include <criterion/criterion.h>
#include <string.h>

#define NEVER (120 * SECOND)

#define assert_contains(text, part) cr_assert(strstr(text, part), "no '%s' in: %s", part, text)

struct probe {
    struct rpc_call call;
    struct probe_request request;
    uint8_t reply[MAX_CALL_BYTES];
};

extern struct server_fixture server;
extern struct link *session;

/* The first skips the test if there is no RDMA device. The second is for the test itself to call.
 */
void need_device(void);
void begin_session(void);
void end_session(void);

struct rpc_client *open_client(enum reply_path path);

/* The request is padded to `request_bytes`, if that is more. */
void probe_start(struct rpc_client *client, struct probe *probe, struct probe_request request,
                 uint32_t request_bytes);

/* Sleeps until woken, so that a lost wake-up is a failure. It returns what the last reap did. */
int await_calls(struct rpc_client *client, struct rpc_call **done, struct error *error);

/* Awaits some calls, checks their replies and returns their number. */
int probe_await(struct rpc_client *client, struct rpc_call **done);

/* One whole call. */
void probe_once(struct rpc_client *client, uint32_t reply_bytes);

/* Reaps and sleeps once, while no call can finish. False: it was not woken within `wait_ms`. */
bool probe_idle(struct rpc_client *client, int wait_ms);
