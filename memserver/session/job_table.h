#pragma once

#include "session/session.h"

/*
 * A job as the server sees it: a session, and the state of its control connection. It belongs to
 * that connection's thread, which stays with it through the grace and then ends it, unless it has
 * handed it over to the thread of a resumption.
 */
struct tenant;

enum {
    MAX_MEMBERS = 256 /* A session's connections for data and calls, over both transports. */
};

/* Which jobs there are, and how long a lost one keeps its slabs. */
struct roster {
    struct stock *stock;
    uint64_t grace;
    pthread_mutex_t lock; /* Also over the tenants. */
    pthread_cond_t changed;
    TAILQ_HEAD(, tenant) tenants;
    uint64_t last_number;
    uint32_t departing; /* Struck off, but their slabs are not all back. */
};

void roster_init(struct roster *roster, struct stock *stock, uint64_t grace);

/* Each gives a tenant to the thread that serves `socket`. The first gives NULL without memory. */
struct tenant *roster_admit(struct roster *roster, const char *name, const char *title, int socket);
enum wire_status roster_resume(struct roster *roster, const struct wire_hello *hello,
                               uint32_t attempt, int socket, struct tenant **tenant);

/* Each takes it away again: the first at once, the second after its grace or its resumption. */
void roster_dismiss(struct roster *roster, struct tenant *tenant);
void roster_await_return(struct roster *roster, struct tenant *tenant, enum wire_presence presence);

struct session *tenant_session(const struct tenant *tenant);
uint64_t tenant_number(const struct tenant *tenant);
void roster_note_call(struct roster *roster, struct tenant *tenant);
void roster_note_stance(struct roster *roster, struct tenant *tenant, enum wire_stance stance);

/* WIRE_NO_SESSION also stands for a hello that is forged, or has been used before. */
enum wire_status roster_join(struct roster *roster, const struct wire_hello *hello,
                             struct member *member, struct session **session);

/* Takes back the slabs of one job that hung up, or waits for one that is leaving. False: none. */
bool roster_make_room(struct roster *roster);

/* Begins to end one job that hung up, if possible one without slabs. False: there is none. */
bool roster_give_up_one(struct roster *roster);

/* As stock_drain(). */
bool roster_drain(struct roster *roster, bool to_stop);

struct wire_news roster_news(struct roster *roster);

/* Describes each job that `news` counts. The caller frees the array. NULL: out of memory. */
struct wire_job *roster_survey(struct roster *roster, struct wire_news *news);
