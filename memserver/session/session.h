#pragma once

#include "memory/slab_allocator.h"

#include <infiniband/verbs.h>
#include <sys/queue.h>

/* One job's slabs and data connections. The job table decides when it ends. */
struct session;

enum {
    MAX_MEMBERS = 256 /* A session's connections for data and calls, over both transports. */
};

struct lent_slab {
    uint8_t *memory;
    struct ibv_mr *region; /* Where it is registered for as long as it is lent. */
    struct cached_handle handle;
    uint32_t holders; /* The session's table, and each transfer under way. */
};

/*
 * A data connection. `cut` sets its end in motion, and waits for no other machine. It returns true
 * if the connection may still write until it leaves.
 */
struct member {
    bool (*cut)(struct member *member);
    bool is_awaited;
    LIST_ENTRY(member) link;
};

/* For the control connection's thread. Once session_end() returns, all its slabs are back. */
struct session *session_begin(struct slab_allocator *allocator, const char *name);
void session_end(struct session *session);
enum wire_status session_lend(struct session *session, bool for_rdma, struct wire_answer *answer);
enum wire_status session_take_back(struct session *session, uint32_t id);

/* For the same thread: how many loans there have been, and the slab of the last. */
void session_recount(const struct session *session, struct wire_answer *answer);

/* Returns once none of its present data connections can write any more. */
void session_cut_members(struct session *session);

/* The session stays valid until the member leaves. False: it has MAX_MEMBERS already. */
bool session_join(struct session *session, struct member *member);
void session_leave(struct session *session, struct member *member);

uint64_t session_held_bytes(struct session *session);
const char *session_name(const struct session *session);
struct wire_token session_token(const struct session *session);

/* The session's own protection domain. NULL if it cannot be made, or is on another device. */
struct ibv_pd *session_domain(struct session *session, struct ibv_context *device);

/* That device's cache, before a slab is lent for RDMA. NULL: slabs are registered while lent. */
void session_use_cache(struct session *session, struct handle_cache *cache);

/* Keeps a slab mapped while a transfer uses it. NULL if the session has no such slab. */
struct lent_slab *session_hold(struct session *session, uint32_t id);
void session_release(struct session *session, struct lent_slab *slab);

/* As the handle cache's functions. They do nothing on a server that has no such cache. */
struct grant session_miss(struct session *session, struct lent_slab *slab);
void session_report(struct session *session, const struct handle_report *report);
uint32_t session_recalls(struct session *session, struct recall recalls[MAX_RECALLS]);
