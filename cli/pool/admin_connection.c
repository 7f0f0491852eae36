#include "admin_connection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum {
    MOST_JOBS = 1 << 20
};

int admin_connection_open(struct admin_connection *admin_connection, const struct address *address,
                          const struct pool_key *key, uint64_t timeout, struct error *error)
{
    *admin_connection = (struct admin_connection){0};
    struct deadline deadline = deadline_after(timeout);
    return peer_meet(&admin_connection->peer, address, &(struct credentials){.key = key},
                     WIRE_ADMINISTRATION, &admin_connection->tunnel, &deadline, error);
}

void admin_connection_close(struct admin_connection *admin_connection)
{
    tunnel_close(&admin_connection->tunnel);
    free(admin_connection->jobs);
}

static void make_printable(char name[WIRE_NAME_BYTES])
{
    name[WIRE_NAME_BYTES - 1] = '\0';
    for (; *name; name++) {
        if (!isprint((unsigned char)*name))
            *name = '?';
    }
}

static int receive_report(struct admin_connection *admin_connection, struct deadline *deadline)
{
    const struct wire_server_usage *server_usage = &admin_connection->report.server_usage;
    admin_connection->job_count = 0;
    int status = tunnel_receive(&admin_connection->tunnel, &admin_connection->report,
                                sizeof admin_connection->report, deadline);
    if (status < 0)
        return status;
    size_t count = (size_t)server_usage->jobs + server_usage->lost_jobs;
    if (admin_connection->report.status == WIRE_BAD_REQUEST || count > MOST_JOBS ||
        server_usage->health > WIRE_HEALTH_DRAINED || server_usage->lent > server_usage->capacity)
        return -EPROTO;
    if (count == 0)
        return 0;

    struct wire_job *jobs = reallocarray(admin_connection->jobs, count, sizeof *jobs);
    if (!jobs)
        return -ENOMEM;
    admin_connection->jobs = jobs;
    status = tunnel_receive(&admin_connection->tunnel, jobs, count * sizeof *jobs, deadline);
    while (status == 0 && admin_connection->job_count < count) {
        struct wire_job *job = &jobs[admin_connection->job_count++];
        make_printable(job->name);
        job->title[WIRE_TITLE_BYTES - 1] = '\0';
    }
    return status;
}

int admin_connection_call(struct admin_connection *admin_connection, enum wire_operation operation,
                          struct error *error)
{
    struct deadline deadline = deadline_after(admin_connection->peer.timeout);
    struct wire_call call = {.operation = operation};
    int status = tunnel_send(&admin_connection->tunnel, &call, sizeof call, &deadline);
    if (status == 0)
        status = receive_report(admin_connection, &deadline);
    return status < 0 ? peer_failed(&admin_connection->peer, status, &deadline, error) : 0;
}

const char *admin_connection_health(const struct admin_connection *admin_connection)
{
    static const char *const words[] = {[WIRE_HEALTH_UP] = "up",
                                        [WIRE_HEALTH_DRAINING] = "draining",
                                        [WIRE_HEALTH_DRAINED] = "drained"};
    return words[admin_connection->report.server_usage.health];
}
