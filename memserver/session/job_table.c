#include "session/job_table.h"

#include "base/log.h"
#include "base/quantity.h"
#include "net/wire/deadline.h"
#include "net/wire/proof.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A job whose connection was reset for it gets this long to resume on a draining server. */
#define GRACE_WHILE_DRAINING SECOND

struct tenant {
    struct session *session;
    uint64_t number;
    struct serial_record serials;
    char title[WIRE_TITLE_BYTES];
    TAILQ_ENTRY(tenant) link;
    bool struck_off;
    int socket;       /* That of the thread which has it, or -1 during a handover. */
    uint32_t attempt; /* The latest resumption. */
    bool is_claimed;  /* By a resumption that waits for the handover. */
    enum wire_presence presence;
    enum wire_drainability drainability;
    uint64_t heard_at;
};

void job_table_init(struct job_table *table, struct slab_allocator *allocator, uint64_t grace)
{
    *table = (struct job_table){.allocator = allocator, .grace = grace};
    TAILQ_INIT(&table->tenants);
    mutex_init(&table->lock, RANK_JOB_TABLE);
    pthread_cond_init(&table->changed, NULL);
}

struct session *tenant_session(const struct tenant *tenant)
{
    return tenant->session;
}

uint64_t tenant_number(const struct tenant *tenant)
{
    return tenant->number;
}

struct tenant *job_table_admit(struct job_table *table, const char *name, const char *title,
                               int socket)
{
    struct tenant *tenant = malloc(sizeof *tenant);
    struct session *session = tenant ? session_begin(table->allocator, name) : NULL;
    if (!session) {
        free(tenant);
        return NULL;
    }
    *tenant = (struct tenant){.session = session, .socket = socket, .heard_at = clock_now()};
    snprintf(tenant->title, sizeof tenant->title, "%s", title);
    mutex_lock(&table->lock);
    tenant->number = ++table->last_number;
    TAILQ_INSERT_TAIL(&table->tenants, tenant, link);
    mutex_unlock(&table->lock);
    log_line(LOG_INFO, "job %s has arrived, named '%s'", name, title);
    return tenant;
}

static struct tenant *find(struct job_table *table, const struct wire_hello *hello)
{
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &table->tenants, link) {
        if (tenant->number == hello->session) {
            struct wire_token secret = session_token(tenant->session);
            return proof_holds(hello, &secret) ? tenant : NULL;
        }
    }
    return NULL;
}

enum wire_status job_table_join(struct job_table *table, const struct wire_hello *hello,
                                struct member *member, struct session **session)
{
    SCOPED_MUTEX(&table->lock);
    struct tenant *tenant = find(table, hello);
    enum wire_status status = WIRE_NO_SESSION;
    if (tenant && proof_use_serial(&tenant->serials, hello->serial))
        status = session_join(tenant->session, member) ? WIRE_OK : WIRE_SESSION_CROWDED;
    *session = status == WIRE_OK ? tenant->session : NULL;
    return status;
}

enum wire_status job_table_resume(struct job_table *table, const struct wire_hello *hello,
                                  uint32_t attempt, int socket, struct tenant **resumed)
{
    SCOPED_MUTEX(&table->lock);
    struct tenant *tenant = find(table, hello);
    if (tenant && attempt <= tenant->attempt)
        return WIRE_SUPERSEDED;
    if (tenant) {
        tenant->attempt = attempt;
        tenant->is_claimed = true;
        tenant->presence = WIRE_CONNECTED;
        pthread_cond_broadcast(&table->changed);
    }
    /* Its thread may yet read a goodbye and free it, so it is looked up after each wait. */
    while (tenant && tenant->attempt == attempt && tenant->socket >= 0) {
        shutdown(tenant->socket, SHUT_RDWR);
        mutex_wait(&table->lock, &table->changed);
        tenant = find(table, hello);
    }
    if (!tenant)
        return WIRE_NO_SESSION;
    if (tenant->attempt != attempt)
        return WIRE_SUPERSEDED;
    tenant->socket = socket;
    tenant->is_claimed = false;
    tenant->heard_at = clock_now();
    *resumed = tenant;
    return WIRE_OK;
}

static void strike_off(struct job_table *table, struct tenant *tenant)
{
    if (tenant->struck_off)
        return;
    tenant->struck_off = true;
    TAILQ_REMOVE(&table->tenants, tenant, link);
    table->departing++;
    pthread_cond_broadcast(&table->changed);
}

void job_table_dismiss(struct job_table *table, struct tenant *tenant)
{
    mutex_lock(&table->lock);
    strike_off(table, tenant);
    mutex_unlock(&table->lock);

    session_end(tenant->session);
    free(tenant);

    mutex_lock(&table->lock);
    table->departing--;
    pthread_cond_broadcast(&table->changed);
    mutex_unlock(&table->lock);
}

static bool is_draining(struct job_table *table)
{
    return slab_allocator_usage(table->allocator).health != WIRE_HEALTH_UP;
}

/* Returns why the grace is over, or NULL. */
static const char *end_of_grace(struct job_table *table, const struct tenant *tenant,
                                struct deadline *grace)
{
    if (tenant->struck_off)
        return "another job needs the room";
    uint64_t remaining = deadline_remaining(grace);
    if (remaining == 0)
        return "its --grace is over";
    if (tenant->presence == WIRE_HUNG_UP && table->grace - remaining >= GRACE_WHILE_DRAINING &&
        is_draining(table))
        return "the server is draining";
    return NULL;
}

/* The grace is counted in ticks, so that time for which the server was frozen is left out. */
static void await_change_or_tick(struct job_table *table)
{
    mutex_wait_until(&table->lock, &table->changed, clock_now() + PATIENCE_TICK_MS * MILLISECOND);
}

void job_table_await_return(struct job_table *table, struct tenant *tenant,
                            enum wire_presence presence)
{
    const char *name = session_name(tenant->session);
    struct deadline grace = deadline_after(table->grace);
    const char *reason = NULL;

    mutex_lock(&table->lock);
    if (!tenant->is_claimed) {
        tenant->presence = presence;
        log_line(LOG_INFO, "job %s has %s without a goodbye", name,
                 presence == WIRE_HUNG_UP ? "hung up" : "vanished");
    }
    while (!tenant->is_claimed && !(reason = end_of_grace(table, tenant, &grace)))
        await_change_or_tick(table);
    if (reason) {
        strike_off(table, tenant);
    } else {
        tenant->socket = -1;
        pthread_cond_broadcast(&table->changed);
    }
    mutex_unlock(&table->lock);

    if (reason) {
        log_line(LOG_INFO, "giving up job %s and its %s: %s", name,
                 SIZE_TEXT(session_held_bytes(tenant->session)), reason);
        job_table_dismiss(table, tenant);
    }
}

static struct tenant *longest_hung_up(struct job_table *table, bool with_slabs)
{
    struct tenant *longest = NULL;
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &table->tenants, link) {
        if (tenant->presence == WIRE_HUNG_UP &&
            (session_held_bytes(tenant->session) > 0) == with_slabs &&
            (!longest || tenant->heard_at < longest->heard_at))
            longest = tenant;
    }
    return longest;
}

bool job_table_make_room(struct job_table *table)
{
    SCOPED_MUTEX(&table->lock);
    struct tenant *tenant = table->departing == 0 ? longest_hung_up(table, true) : NULL;
    if (tenant)
        strike_off(table, tenant);
    bool made_room = table->departing > 0;
    while (table->departing > 0)
        mutex_wait(&table->lock, &table->changed);
    return made_room;
}

bool job_table_give_up_one(struct job_table *table)
{
    SCOPED_MUTEX(&table->lock);
    struct tenant *tenant = longest_hung_up(table, false);
    if (!tenant)
        tenant = longest_hung_up(table, true);
    if (tenant)
        strike_off(table, tenant);
    return tenant != NULL;
}

void job_table_note_call(struct job_table *table, struct tenant *tenant)
{
    SCOPED_MUTEX(&table->lock);
    tenant->heard_at = clock_now();
}

void job_table_note_drainability(struct job_table *table, struct tenant *tenant,
                                 enum wire_drainability drainability)
{
    SCOPED_MUTEX(&table->lock);
    if (!is_draining(table) || session_held_bytes(tenant->session) == 0)
        drainability = WIRE_CAN_LEAVE;
    if (drainability != WIRE_CAN_LEAVE && drainability != tenant->drainability)
        log_line(LOG_WARN, "job %s cannot leave: %s", session_name(tenant->session),
                 wire_obstacle_text(drainability));
    tenant->drainability = drainability;
}

bool job_table_drain(struct job_table *table, bool to_stop)
{
    SCOPED_MUTEX(&table->lock);
    bool begins = slab_allocator_drain(table->allocator, to_stop);
    struct tenant *tenant;
    if (begins) {
        TAILQ_FOREACH (tenant, &table->tenants, link)
            tenant->drainability = WIRE_CAN_LEAVE;
    }
    return begins;
}

static struct wire_server_usage gather_usage(struct job_table *table)
{
    struct wire_server_usage server_usage = slab_allocator_usage(table->allocator);
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &table->tenants, link) {
        server_usage.jobs += tenant->presence == WIRE_CONNECTED;
        server_usage.lost_jobs += tenant->presence != WIRE_CONNECTED;
    }
    return server_usage;
}

struct wire_server_usage job_table_usage(struct job_table *table)
{
    SCOPED_MUTEX(&table->lock);
    return gather_usage(table);
}

struct wire_job *job_table_survey(struct job_table *table, struct wire_server_usage *server_usage)
{
    SCOPED_MUTEX(&table->lock);
    *server_usage = gather_usage(table);
    struct wire_job *jobs =
        calloc(max_u64(server_usage->jobs + server_usage->lost_jobs, 1), sizeof *jobs);
    struct wire_job *job = jobs;
    for (struct tenant *tenant = TAILQ_FIRST(&table->tenants); jobs && tenant;
         tenant = TAILQ_NEXT(tenant, link), job++) {
        snprintf(job->name, sizeof job->name, "%s", session_name(tenant->session));
        memcpy(job->title, tenant->title, sizeof job->title);
        job->held = session_held_bytes(tenant->session);
        job->silence = clock_now() - tenant->heard_at;
        job->presence = tenant->presence;
        job->drainability = tenant->drainability;
    }
    return jobs;
}
