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
    enum wire_stance stance;
    uint64_t heard_at;
};

void roster_init(struct roster *roster, struct stock *stock, uint64_t grace)
{
    *roster = (struct roster){.stock = stock, .grace = grace};
    TAILQ_INIT(&roster->tenants);
    pthread_mutex_init(&roster->lock, NULL);
    pthread_cond_init(&roster->changed, NULL);
}

struct session *tenant_session(const struct tenant *tenant)
{
    return tenant->session;
}

uint64_t tenant_number(const struct tenant *tenant)
{
    return tenant->number;
}

struct tenant *roster_admit(struct roster *roster, const char *name, const char *title, int socket)
{
    struct tenant *tenant = malloc(sizeof *tenant);
    struct session *session = tenant ? session_begin(roster->stock, name) : NULL;
    if (!session) {
        free(tenant);
        return NULL;
    }
    *tenant = (struct tenant){.session = session, .socket = socket, .heard_at = clock_now()};
    snprintf(tenant->title, sizeof tenant->title, "%s", title);
    pthread_mutex_lock(&roster->lock);
    tenant->number = ++roster->last_number;
    TAILQ_INSERT_TAIL(&roster->tenants, tenant, link);
    pthread_mutex_unlock(&roster->lock);
    log_line(LOG_INFO, "job %s has arrived, named '%s'", name, title);
    return tenant;
}

static struct tenant *find(struct roster *roster, const struct wire_hello *hello)
{
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &roster->tenants, link) {
        if (tenant->number == hello->session) {
            struct wire_token secret = session_token(tenant->session);
            return proof_holds(hello, &secret) ? tenant : NULL;
        }
    }
    return NULL;
}

enum wire_status roster_join(struct roster *roster, const struct wire_hello *hello,
                             struct member *member, struct session **session)
{
    pthread_mutex_lock(&roster->lock);
    struct tenant *tenant = find(roster, hello);
    enum wire_status status = WIRE_NO_SESSION;
    if (tenant && proof_use_serial(&tenant->serials, hello->serial))
        status =
            session_member_count(tenant->session) < MAX_MEMBERS ? WIRE_OK : WIRE_SESSION_CROWDED;
    *session = status == WIRE_OK ? tenant->session : NULL;
    if (*session)
        session_join(*session, member);
    pthread_mutex_unlock(&roster->lock);
    return status;
}

static enum wire_status claim(struct roster *roster, const struct wire_hello *hello,
                              uint32_t attempt, struct tenant **claimed)
{
    struct tenant *tenant = find(roster, hello);
    if (tenant && attempt <= tenant->attempt)
        return WIRE_SUPERSEDED;
    if (tenant) {
        tenant->attempt = attempt;
        tenant->is_claimed = true;
        tenant->presence = WIRE_CONNECTED;
        pthread_cond_broadcast(&roster->changed);
    }
    /* Its thread may yet read a goodbye and free it, so it is looked up after each wait. */
    while (tenant && tenant->attempt == attempt && tenant->socket >= 0) {
        shutdown(tenant->socket, SHUT_RDWR);
        pthread_cond_wait(&roster->changed, &roster->lock);
        tenant = find(roster, hello);
    }
    if (!tenant)
        return WIRE_NO_SESSION;
    *claimed = tenant;
    return tenant->attempt == attempt ? WIRE_OK : WIRE_SUPERSEDED;
}

enum wire_status roster_resume(struct roster *roster, const struct wire_hello *hello,
                               uint32_t attempt, int socket, struct tenant **tenant)
{
    pthread_mutex_lock(&roster->lock);
    enum wire_status status = claim(roster, hello, attempt, tenant);
    if (status == WIRE_OK) {
        (*tenant)->socket = socket;
        (*tenant)->is_claimed = false;
        (*tenant)->heard_at = clock_now();
    }
    pthread_mutex_unlock(&roster->lock);
    return status;
}

static void strike_off(struct roster *roster, struct tenant *tenant)
{
    if (tenant->struck_off)
        return;
    tenant->struck_off = true;
    TAILQ_REMOVE(&roster->tenants, tenant, link);
    roster->departing++;
    pthread_cond_broadcast(&roster->changed);
}

void roster_dismiss(struct roster *roster, struct tenant *tenant)
{
    pthread_mutex_lock(&roster->lock);
    strike_off(roster, tenant);
    pthread_mutex_unlock(&roster->lock);

    session_end(tenant->session);
    free(tenant);

    pthread_mutex_lock(&roster->lock);
    roster->departing--;
    pthread_cond_broadcast(&roster->changed);
    pthread_mutex_unlock(&roster->lock);
}

static bool is_draining(struct roster *roster)
{
    return stock_news(roster->stock).health != WIRE_HEALTH_UP;
}

/* Returns why the grace is over, or NULL. */
static const char *end_of_grace(struct roster *roster, const struct tenant *tenant,
                                struct deadline *grace)
{
    if (tenant->struck_off)
        return "another job needs the room";
    uint64_t remaining = deadline_remaining(grace);
    if (remaining == 0)
        return "its --grace is over";
    if (tenant->presence == WIRE_HUNG_UP && roster->grace - remaining >= GRACE_WHILE_DRAINING &&
        is_draining(roster))
        return "the server is draining";
    return NULL;
}

/* The grace is counted in ticks, so that time for which the server was frozen is left out. */
static void await_change_or_tick(struct roster *roster)
{
    struct timespec time = clock_timespec(clock_now() + PATIENCE_TICK_MS * MILLISECOND);
    pthread_cond_clockwait(&roster->changed, &roster->lock, CLOCK_MONOTONIC, &time);
}

void roster_await_return(struct roster *roster, struct tenant *tenant, enum wire_presence presence)
{
    const char *name = session_name(tenant->session);
    struct deadline grace = deadline_after(roster->grace);
    const char *reason = NULL;

    pthread_mutex_lock(&roster->lock);
    if (!tenant->is_claimed) {
        tenant->presence = presence;
        log_line(LOG_INFO, "job %s has %s without a goodbye", name,
                 presence == WIRE_HUNG_UP ? "hung up" : "vanished");
    }
    while (!tenant->is_claimed && !(reason = end_of_grace(roster, tenant, &grace)))
        await_change_or_tick(roster);
    if (reason) {
        strike_off(roster, tenant);
    } else {
        tenant->socket = -1;
        pthread_cond_broadcast(&roster->changed);
    }
    pthread_mutex_unlock(&roster->lock);

    if (reason) {
        char size[QUANTITY_TEXT_BYTES];
        log_line(LOG_INFO, "giving up job %s and its %s: %s", name,
                 size_format(session_held_bytes(tenant->session), size), reason);
        roster_dismiss(roster, tenant);
    }
}

static struct tenant *longest_hung_up(struct roster *roster, bool with_slabs)
{
    struct tenant *longest = NULL;
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &roster->tenants, link) {
        if (tenant->presence == WIRE_HUNG_UP &&
            (session_held_bytes(tenant->session) > 0) == with_slabs &&
            (!longest || tenant->heard_at < longest->heard_at))
            longest = tenant;
    }
    return longest;
}

bool roster_make_room(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    struct tenant *tenant = roster->departing == 0 ? longest_hung_up(roster, true) : NULL;
    if (tenant)
        strike_off(roster, tenant);
    bool made_room = roster->departing > 0;
    while (roster->departing > 0)
        pthread_cond_wait(&roster->changed, &roster->lock);
    pthread_mutex_unlock(&roster->lock);
    return made_room;
}

bool roster_give_up_one(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    struct tenant *tenant = longest_hung_up(roster, false);
    if (!tenant)
        tenant = longest_hung_up(roster, true);
    if (tenant)
        strike_off(roster, tenant);
    pthread_mutex_unlock(&roster->lock);
    return tenant != NULL;
}

void roster_note_call(struct roster *roster, struct tenant *tenant)
{
    pthread_mutex_lock(&roster->lock);
    tenant->heard_at = clock_now();
    pthread_mutex_unlock(&roster->lock);
}

void roster_note_stance(struct roster *roster, struct tenant *tenant, enum wire_stance stance)
{
    pthread_mutex_lock(&roster->lock);
    if (!is_draining(roster) || session_held_bytes(tenant->session) == 0)
        stance = WIRE_CAN_LEAVE;
    if (stance != WIRE_CAN_LEAVE && stance != tenant->stance)
        log_line(LOG_WARN, "job %s cannot leave: %s", session_name(tenant->session),
                 wire_obstacle_text(stance));
    tenant->stance = stance;
    pthread_mutex_unlock(&roster->lock);
}

bool roster_drain(struct roster *roster, bool to_stop)
{
    pthread_mutex_lock(&roster->lock);
    bool begins = stock_drain(roster->stock, to_stop);
    struct tenant *tenant;
    if (begins) {
        TAILQ_FOREACH (tenant, &roster->tenants, link)
            tenant->stance = WIRE_CAN_LEAVE;
    }
    pthread_mutex_unlock(&roster->lock);
    return begins;
}

static struct wire_news gather_news(struct roster *roster)
{
    struct wire_news news = stock_news(roster->stock);
    struct tenant *tenant;
    TAILQ_FOREACH (tenant, &roster->tenants, link) {
        news.jobs += tenant->presence == WIRE_CONNECTED;
        news.lost_jobs += tenant->presence != WIRE_CONNECTED;
    }
    return news;
}

struct wire_news roster_news(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    struct wire_news news = gather_news(roster);
    pthread_mutex_unlock(&roster->lock);
    return news;
}

struct wire_job *roster_survey(struct roster *roster, struct wire_news *news)
{
    pthread_mutex_lock(&roster->lock);
    *news = gather_news(roster);
    struct wire_job *jobs = calloc(max_u64(news->jobs + news->lost_jobs, 1), sizeof *jobs);
    struct wire_job *job = jobs;
    for (struct tenant *tenant = TAILQ_FIRST(&roster->tenants); jobs && tenant;
         tenant = TAILQ_NEXT(tenant, link), job++) {
        snprintf(job->name, sizeof job->name, "%s", session_name(tenant->session));
        memcpy(job->title, tenant->title, sizeof job->title);
        job->held = session_held_bytes(tenant->session);
        job->silence = clock_now() - tenant->heard_at;
        job->presence = tenant->presence;
        job->stance = tenant->stance;
    }
    pthread_mutex_unlock(&roster->lock);
    return jobs;
}
