#include "request.h"

#include "admin_connection.h"
#include "base/log.h"
#include "base/units.h"
#include "options/json.h"
#include "progress.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define SURVEY_EVERY (50 * MILLISECOND)

static const struct wire_job *find_stuck_job(const struct admin_connection *connection)
{
    for (size_t i = 0; i < connection->job_count; i++) {
        const struct wire_job *job = &connection->jobs[i];
        if (job->held > 0 && job->presence == WIRE_CONNECTED && job->drainability != WIRE_CAN_LEAVE)
            return job;
    }
    return NULL;
}

/* `job` is a copy, because a cancellation brings a new report. */
static int give_up(struct admin_connection *connection, struct wire_job job, bool began,
                   struct error *error)
{
    const char *sequel = "the drain goes on, since this command did not begin it";
    if (began && admin_connection_call(connection, WIRE_CANCEL_DRAIN, error) < 0)
        sequel = "the server did not answer when asked to cancel the drain";
    else if (connection->report.server_usage.stopping)
        sequel = "the drain goes on, since a signal is stopping the server";
    else if (began)
        sequel = "the drain is cancelled";
    return error_set(
        error, -EBUSY, "cannot drain server %s: job %s (%s) cannot leave, because %s; %s",
        connection->peer.name, job.name, job.title, wire_obstacle_text(job.drainability), sequel);
}

static int drain(struct admin_connection *connection, struct progress *progress,
                 struct error *error)
{
    int status = admin_connection_call(connection, WIRE_DRAIN, error);
    bool began = connection->report.status == WIRE_OK;
    while (status == 0 && connection->report.server_usage.health == WIRE_HEALTH_DRAINING) {
        const struct wire_job *stuck = find_stuck_job(connection);
        if (stuck)
            return give_up(connection, *stuck, began, error);
        progress_show(progress, connection);
        clock_sleep(SURVEY_EVERY);
        bool was_stopping = connection->report.server_usage.stopping;
        status = admin_connection_call(connection, WIRE_SURVEY, error);
        if (status == -ECONNRESET && was_stopping)
            return error_set(
                error, status,
                "server %s has exited after a signal; its log says whether it was empty",
                connection->peer.name);
        if (status == 0)
            progress_tell_losses(progress, connection);
    }
    if (status == 0 && connection->report.server_usage.health == WIRE_HEALTH_UP)
        return error_set(error, -ECANCELED, "someone else has cancelled the drain of server %s",
                         connection->peer.name);
    return status;
}

static int cancel(struct admin_connection *connection, struct error *error)
{
    int status = admin_connection_call(connection, WIRE_CANCEL_DRAIN, error);
    if (status == 0 && connection->report.status == WIRE_STOPPING)
        return error_set(error, -EBUSY,
                         "cannot cancel the drain of server %s: a signal is stopping it; start it "
                         "again once it has exited",
                         connection->peer.name);
    return status;
}

/* A job's name may be any bytes, and JSON takes only UTF-8. */
static json_t *error_text(struct error error)
{
    json_t *text = json_string(error.text);
    for (char *at = error.text; !text && *at; at++) {
        if (!isascii(*at))
            *at = '?';
    }
    return text ? text : json_string(error.text);
}

static const char *success_text(const struct admin_connection *connection, bool cancelled)
{
    if (!cancelled)
        return "is empty, and safe to switch off";
    return connection->report.status == WIRE_UNCHANGED ? "was not draining" : "lends again";
}

int pool_drain(const struct pool_request *request)
{
    struct admin_connection connection;
    struct progress progress = {0};
    struct error error;
    int status = admin_connection_open(&connection, &request->servers.items[0], request->key,
                                       request->timeout, &error);
    if (status == 0)
        status =
            request->cancel ? cancel(&connection, &error) : drain(&connection, &progress, &error);
    progress_free(&progress);

    if (status < 0)
        log_line(LOG_ERROR, "%s", error.text);
    if (request->json)
        json_print(stdout,
                   json_pack("{si ss sb so*}", "schema_version", POOL_SCHEMA_VERSION, "address",
                             connection.peer.name, "ok", status == 0, "error",
                             status < 0 ? error_text(error) : NULL),
                   0);
    else if (status == 0)
        printf("server %s %s\n", connection.peer.name, success_text(&connection, request->cancel));
    admin_connection_close(&connection);
    if (status == -EKEYREJECTED)
        return EXIT_FARPAGE;
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
