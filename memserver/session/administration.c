#include "session/administration.h"

#include <errno.h>
#include <stdlib.h>

static enum wire_status perform(struct server *server, struct wire_call call)
{
    switch (call.operation) {
    case WIRE_SURVEY:
        return WIRE_OK;
    case WIRE_DRAIN:
        return job_table_drain(&server->job_table, false) ? WIRE_OK : WIRE_UNCHANGED;
    case WIRE_CANCEL_DRAIN:
        return slab_allocator_cancel_drain(&server->allocator);
    default:
        return WIRE_BAD_REQUEST;
    }
}

static int send_report(struct server *server, struct tunnel *tunnel, enum wire_status verdict)
{
    struct wire_report report = {.status = verdict};
    struct wire_job *jobs = job_table_survey(&server->job_table, &report.server_usage);
    if (!jobs)
        return -ENOMEM;
    size_t count = (size_t)report.server_usage.jobs + report.server_usage.lost_jobs;
    int status = tunnel_send(tunnel, &report, sizeof report, NULL);
    if (status == 0)
        status = tunnel_send(tunnel, jobs, count * sizeof *jobs, NULL);
    free(jobs);
    return status;
}

void administration_serve(struct server *server, struct tunnel *tunnel)
{
    struct wire_call call;
    while (tunnel_receive(tunnel, &call, sizeof call, NULL) == 0) {
        enum wire_status verdict = perform(server, call);
        if (send_report(server, tunnel, verdict) < 0 || verdict == WIRE_BAD_REQUEST)
            break;
    }
}
