#include "totals.h"

#include "../process/cpu_time.h"
#include "base/units.h"
#include "contract/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int read_text(const char *path, char *text, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -errno;
    size_t length = 0;
    ssize_t got;
    while ((got = read(file, text + length, size - 1 - length)) > 0)
        length += (size_t)got;
    int status = got < 0 ? -errno : 0;
    text[length] = '\0';
    close(file);
    return status;
}

static int read_kernel(struct trial_totals *totals)
{
    static const char key[] = "\npswpin ";
    char text[16 * KIB];
    int status = read_text("/proc/vmstat", text, sizeof text);
    const char *line = status == 0 ? strstr(text, key) : NULL;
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
    return read_text(plan->statistics_path, totals->statistics, sizeof totals->statistics);
}

int totals_read(const struct trial_plan *plan, struct trial_totals *totals)
{
    totals->program_cpu_time = cpu_time_of(getpid());
    return plan->native ? read_kernel(totals) : read_pager(plan, totals);
}
