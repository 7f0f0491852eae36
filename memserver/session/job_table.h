#pragma once

#include "base/mutex.h"
#include "session/session.h"

/*
 * A job as the server sees it: a session, and the state of its control connection. It belongs to
 * that connection's thread, which stays with it through the grace and then ends it, unless it has
 * handed it over to the thread of a resumption.
 */
struct tenant;

/* Which jobs there are, and how long a lost one keeps its slabs. */
struct job_table {
    struct slab_allocator *allocator;
    uint64_t grace;
    struct mutex lock; /* Also over the tenants. */
    pthread_cond_t changed;
    TAILQ_HEAD(, tenant) tenants;
    uint64_t last_number;
    uint32_t departing; /* Struck off, but their slabs are not all back. */
};

void job_table_init(struct job_table *table, struct slab_allocator *allocator, uint64_t grace);

/* Each gives a tenant to the thread that serves `socket`. The first gives NULL without memory. */
struct tenant *job_table_admit(struct job_table *table, const char *name, const char *title,
                               int socket);
enum wire_status job_table_resume(struct job_table *table, const struct wire_hello *hello,
                                  uint32_t attempt, int socket, struct tenant **tenant);

/* Each takes it away again: the first at once, the second after its grace or its resumption. */
void job_table_dismiss(struct job_table *table, struct tenant *tenant);
void job_table_await_return(struct job_table *table, struct tenant *tenant,
                            enum wire_presence presence);

struct session *tenant_session(const struct tenant *tenant);
uint64_t tenant_number(const struct tenant *tenant);
void job_table_note_call(struct job_table *table, struct tenant *tenant);
void job_table_note_drainability(struct job_table *table, struct tenant *tenant,
                                 enum wire_drainability drainability);

/* WIRE_NO_SESSION also stands for a hello that is forged, or has been used before. */
enum wire_status job_table_join(struct job_table *table, const struct wire_hello *hello,
                                struct member *member, struct session **session);

/* Takes back the slabs of one job that hung up, or waits for one that is leaving. False: none. */
bool job_table_make_room(struct job_table *table);

/* Begins to end one job that hung up, if possible one without slabs. False: there is none. */
bool job_table_give_up_one(struct job_table *table);

/* As slab_allocator_drain(). */
bool job_table_drain(struct job_table *table, bool to_stop);

struct wire_server_usage job_table_usage(struct job_table *table);

/* Describes each job that `server_usage` counts. Free the array. NULL: out of memory. */
struct wire_job *job_table_survey(struct job_table *table, struct wire_server_usage *server_usage);
