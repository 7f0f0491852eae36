#include "progress.h"

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

#define PROGRESS_EVERY SECOND
#define REMIND_EVERY (30 * SECOND)
/* A running job calls several times a second. */
#define SUSPICIOUS_SILENCE (2 * SECOND)
/* Slabs come back in bursts, since each must be empty first. */
#define SUSPICIOUS_STANDSTILL (5 * SECOND)

enum delay {
    DELAY_NONE,
    DELAY_STANDSTILL,
    DELAY_SILENT,
    DELAY_VANISHED,
    DELAY_HUNG_UP,
};

/* A job that held slabs in the last report. */
struct holder {
    struct wire_job job;
    uint64_t moving_at; /* When it last gave a slab back, or last could not have. */
    enum delay delay;
    uint64_t explained_at;
};

static enum delay delay_of(const struct holder *holder, uint64_t now)
{
    if (holder->job.presence != WIRE_CONNECTED)
        return holder->job.presence == WIRE_HUNG_UP ? DELAY_HUNG_UP : DELAY_VANISHED;
    if (holder->job.silence > SUSPICIOUS_SILENCE)
        return DELAY_SILENT;
    return now - holder->moving_at > SUSPICIOUS_STANDSTILL ? DELAY_STANDSTILL : DELAY_NONE;
}

static void explain(const struct holder *holder, uint64_t now)
{
    static const struct {
        const char *state;
        const char *outlook;
    } words[] = {
        [DELAY_STANDSTILL] = {"answers, but has given nothing back for",
                              "its other servers may be slow or away; see the job's log"},
        [DELAY_SILENT] = {"has been silent for",
                          "if it is suspended, this lasts until it is continued or ended; if it is "
                          "cut off, until it is back or the server's --grace ends"},
        [DELAY_VANISHED] = {"has been cut off for",
                            "this lasts until it is back or the server's --grace ends"},
        [DELAY_HUNG_UP] = {"has hung up, as a killed job does, with no call for",
                           "it has a second at most to come back"},
    };
    const struct wire_job *job = &holder->job;
    uint64_t time = holder->delay == DELAY_STANDSTILL ? now - holder->moving_at : job->silence;
    log_line(LOG_WARN, "waiting for job %s (%s), which holds %s and %s %s: %s", job->name,
             job->title, SIZE_TEXT(job->held), words[holder->delay].state, DURATION_TEXT(time),
             words[holder->delay].outlook);
}

static struct holder follow(const struct progress *progress, const struct wire_job *job,
                            uint64_t now)
{
    struct holder holder = {.moving_at = now};
    for (size_t i = 0; i < progress->holder_count; i++) {
        if (strcmp(progress->holders[i].job.name, job->name) == 0)
            holder = progress->holders[i];
    }
    if (job->held < holder.job.held || holder.delay > DELAY_STANDSTILL)
        holder.moving_at = now;
    holder.job = *job;

    enum delay before = holder.delay;
    holder.delay = delay_of(&holder, now);
    if (holder.delay != DELAY_NONE &&
        (holder.delay != before || now - holder.explained_at >= REMIND_EVERY)) {
        explain(&holder, now);
        holder.explained_at = now;
    }
    return holder;
}

static void show_total(struct progress *progress, const struct admin_connection *connection,
                       uint64_t now)
{
    size_t count = 0;
    for (size_t i = 0; i < connection->job_count; i++)
        count += connection->jobs[i].held > 0;
    uint64_t lent = connection->report.server_usage.lent;
    /* With no holder, the server is only freeing the slabs of jobs that have left. */
    if (count == 0 || lent == progress->lent || now - progress->shown_at < PROGRESS_EVERY)
        return;
    log_line(LOG_WARN, "draining %s: %s still lent to %zu job%s", connection->peer.name,
             SIZE_TEXT(lent), count, count == 1 ? "" : "s");
    progress->lent = lent;
    progress->shown_at = now;
}

void progress_show(struct progress *progress, const struct admin_connection *connection)
{
    uint64_t now = clock_now();
    if (connection->report.server_usage.stopping && !progress->has_told_of_signal)
        log_line(LOG_WARN,
                 "a signal is stopping server %s: it waits for no job beyond its --drain-timeout",
                 connection->peer.name);
    progress->has_told_of_signal = connection->report.server_usage.stopping;
    show_total(progress, connection, now);

    struct holder *holders = calloc(connection->job_count + 1, sizeof *holders);
    size_t count = 0;
    for (size_t i = 0; holders && i < connection->job_count; i++) {
        if (connection->jobs[i].held > 0)
            holders[count++] = follow(progress, &connection->jobs[i], now);
    }
    free(progress->holders);
    progress->holders = holders;
    progress->holder_count = count;
}

static bool is_listed(const struct admin_connection *connection, const char *name)
{
    for (size_t i = 0; i < connection->job_count; i++) {
        if (strcmp(connection->jobs[i].name, name) == 0)
            return true;
    }
    return false;
}

void progress_tell_losses(const struct progress *progress,
                          const struct admin_connection *connection)
{
    for (size_t i = 0; i < progress->holder_count; i++) {
        const struct wire_job *job = &progress->holders[i].job;
        if (job->presence != WIRE_CONNECTED && !is_listed(connection, job->name))
            log_line(LOG_WARN, "job %s (%s) has not come back: the %s that it held are discarded",
                     job->name, job->title, SIZE_TEXT(job->held));
    }
}

void progress_free(struct progress *progress)
{
    free(progress->holders);
}
