#include "admin_connection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum {
    MOST_JOBS = 1 << 20
};

int admin_connection_open(struct admin_connection *connection, const struct address *address,
                          const struct pool_key *key, uint64_t timeout, struct error *error)
{
    *connection = (struct admin_connection){0};
    struct deadline deadline = deadline_after(timeout);
    return peer_meet(&connection->peer, address, &(struct credentials){.key = key},
                     WIRE_ADMINISTRATION, &connection->tunnel, &deadline, error);
}

void admin_connection_close(struct admin_connection *connection)
{
    tunnel_close(&connection->tunnel);
    free(connection->jobs);
}

static void make_printable(char name[WIRE_NAME_BYTES])
{
    name[WIRE_NAME_BYTES - 1] = '\0';
    for (; *name; name++) {
        if (!isprint((unsigned char)*name))
            *name = '?';
    }
}

static int receive_report(struct admin_connection *connection, struct deadline *deadline)
{
    const struct wire_server_usage *server_usage = &connection->report.server_usage;
    connection->job_count = 0;
    int status = tunnel_receive(&connection->tunnel, &connection->report, sizeof connection->report,
                                deadline);
    if (status < 0)
        return status;
    size_t count = (size_t)server_usage->jobs + server_usage->lost_jobs;
    if (connection->report.status == WIRE_BAD_REQUEST || count > MOST_JOBS ||
        server_usage->health > WIRE_HEALTH_DRAINED || server_usage->lent > server_usage->capacity)
        return -EPROTO;
    if (count == 0)
        return 0;

    struct wire_job *jobs = reallocarray(connection->jobs, count, sizeof *jobs);
    if (!jobs)
        return -ENOMEM;
    connection->jobs = jobs;
    status = tunnel_receive(&connection->tunnel, jobs, count * sizeof *jobs, deadline);
    while (status == 0 && connection->job_count < count) {
        struct wire_job *job = &jobs[connection->job_count++];
        make_printable(job->name);
        job->title[WIRE_TITLE_BYTES - 1] = '\0';
    }
    return status;
}

int admin_connection_call(struct admin_connection *connection, enum wire_operation operation,
                          struct error *error)
{
    struct deadline deadline = deadline_after(connection->peer.timeout);
    struct wire_call call = {.operation = operation};
    int status = tunnel_send(&connection->tunnel, &call, sizeof call, &deadline);
    if (status == 0)
        status = receive_report(connection, &deadline);
    return status < 0 ? peer_failed(&connection->peer, status, &deadline, error) : 0;
}
