#pragma once

#include "server.h"

#include <infiniband/verbs.h>

/* One job's slabs and data connections. It ends with the job's control connection. */
struct session;

struct lent_slab {
    uint8_t *memory;
    struct ibv_mr *region;
    uint32_t holders; /* The session's table, and each transfer under way. */
};

/* A data connection. When the session ends, `cut` must set its end in motion, without blocking. */
struct member {
    void (*cut)(struct member *member);
    LIST_ENTRY(member) link;
};

/* For the control connection's thread. Once session_end() returns, all its slabs are back. */
struct session *session_begin(struct server *server, const char *name);
void session_end(struct session *session);
enum wire_status session_lend(struct session *session, bool for_rdma, struct wire_answer *answer);
enum wire_status session_take_back(struct session *session, uint32_t id);

/* NULL if no session has that token. The session stays valid until the member leaves. */
struct session *session_join(struct server *server, const struct wire_token *token,
                             struct member *member);
void session_leave(struct session *session, struct member *member);

const char *session_name(const struct session *session);
struct wire_token session_token(const struct session *session);

/* The session's own protection domain. NULL if it cannot be made, or is on another device. */
struct ibv_pd *session_domain(struct session *session, struct ibv_context *device);

/* Keeps a slab mapped while a transfer uses it. NULL if the session has no such slab. */
struct lent_slab *session_hold(struct session *session, uint32_t id);
void session_release(struct session *session, struct lent_slab *slab);
