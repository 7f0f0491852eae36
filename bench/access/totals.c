#include "totals.h"

#include "../process/cpu_time.h"
#include "base/units.h"
#include "contract/message.h"
#include "contract/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int read_kernel(struct trial_totals *totals)
{
    static const char key[] = "\npswpin ";
    char text[16 * KIB];
    int status = procfs_read(AT_FDCWD, "/proc/vmstat", text, sizeof text) > 0 ? 0 : -EIO;
    const char *line = strstr(text, key);
    totals->pages_swapped_in = line ? strtoull(line + strlen(key), NULL, 10) : 0;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    totals->major_faults = (uint64_t)usage.ru_majflt;
    return status;
}

static int read_pager(const struct trial_plan *plan, struct trial_totals *totals)
{
    struct ticket ticket;
    const char *value = getenv(TICKET_VARIABLE);
    if (!value || !ticket_parse(value, &ticket))
        return -ESRCH;
    int socket = message_connect(&ticket);
    if (socket < 0)
        return socket;
    struct message report = {.kind = MESSAGE_REPORT};
    int status = message_greet(socket, &ticket, &report, NULL);
    close(socket);
    if (status < 0)
        return status;
    totals->pager_cpu_time = cpu_time_of(ticket.pager_pid);
    totals->server_cpu_time = cpu_time_of(plan->server);
    char *text = totals->statistics;
    return procfs_read(AT_FDCWD, plan->statistics_path, text, sizeof totals->statistics) ? 0 : -EIO;
}

int totals_read(const struct trial_plan *plan, struct trial_totals *totals)
{
    totals->program_cpu_time = cpu_time_of(getpid());
    return plan->native ? read_kernel(totals) : read_pager(plan, totals);
}
