#include "admin_connection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum {
    MOST_JOBS = 1 << 20
};

int console_open(struct console *console, const struct address *address, const struct pool_key *key,
                 uint64_t timeout, struct error *error)
{
    *console = (struct console){0};
    struct deadline deadline = deadline_after(timeout);
    return peer_meet(&console->peer, address, &(struct credentials){.key = key},
                     WIRE_ADMINISTRATION, &console->tunnel, &deadline, error);
}

void console_close(struct console *console)
{
    tunnel_close(&console->tunnel);
    free(console->jobs);
}

static void make_printable(char name[WIRE_NAME_BYTES])
{
    name[WIRE_NAME_BYTES - 1] = '\0';
    for (; *name; name++) {
        if (!isprint((unsigned char)*name))
            *name = '?';
    }
}

static int receive_report(struct console *console, struct deadline *deadline)
{
    const struct wire_news *news = &console->report.news;
    console->job_count = 0;
    int status =
        tunnel_receive(&console->tunnel, &console->report, sizeof console->report, deadline);
    if (status < 0)
        return status;
    size_t count = (size_t)news->jobs + news->lost_jobs;
    if (console->report.status == WIRE_BAD_REQUEST || count > MOST_JOBS ||
        news->health > WIRE_HEALTH_DRAINED || news->lent > news->capacity)
        return -EPROTO;
    if (count == 0)
        return 0;

    struct wire_job *jobs = reallocarray(console->jobs, count, sizeof *jobs);
    if (!jobs)
        return -ENOMEM;
    console->jobs = jobs;
    status = tunnel_receive(&console->tunnel, jobs, count * sizeof *jobs, deadline);
    while (status == 0 && console->job_count < count) {
        struct wire_job *job = &jobs[console->job_count++];
        make_printable(job->name);
        job->title[WIRE_TITLE_BYTES - 1] = '\0';
    }
    return status;
}

int console_call(struct console *console, enum wire_operation operation, struct error *error)
{
    struct deadline deadline = deadline_after(console->peer.timeout);
    struct wire_call call = {.operation = operation};
    int status = tunnel_send(&console->tunnel, &call, sizeof call, &deadline);
    if (status == 0)
        status = receive_report(console, &deadline);
    return status < 0 ? peer_failed(&console->peer, status, &deadline, error) : 0;
}

const char *console_health(const struct console *console)
{
    static const char *const words[] = {[WIRE_HEALTH_UP] = "up",
                                        [WIRE_HEALTH_DRAINING] = "draining",
                                        [WIRE_HEALTH_DRAINED] = "drained"};
    return words[console->report.news.health];
}
