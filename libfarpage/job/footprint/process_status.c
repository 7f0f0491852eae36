#include "job/footprint/process_status.h"

#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *proc_row(const char *line, const char *label)
{
    size_t length = strlen(label);
    return strncmp(line, label, length) == 0 ? line + length + strspn(line + length, " \t") : NULL;
}

static uint64_t row_number(const char *line, const char *label)
{
    const char *value = proc_row(line, label);
    return value ? strtoull(value, NULL, 10) : 0;
}

uint64_t proc_row_bytes(const char *line, const char *label)
{
    return row_number(line, label) * KIB;
}

static void take_row(char *line, struct process_status *status)
{
    line[strcspn(line, "\n")] = '\0';
    const char *value;
    if ((value = proc_row(line, "Name:")))
        printable_copy(status->name, sizeof status->name, value);
    if ((value = proc_row(line, "State:")))
        status->is_stopped = *value == 'T' || *value == 't';
    status->pid |= (pid_t)row_number(line, "Tgid:");
    status->parent |= (pid_t)row_number(line, "PPid:");
    status->threads += row_number(line, "Threads:");
    status->has_memory |= proc_row(line, "RssAnon:") != NULL;
    status->anonymous += proc_row_bytes(line, "RssAnon:");
    status->shared += proc_row_bytes(line, "RssShmem:");
    status->file += proc_row_bytes(line, "RssFile:");
    status->hugetlb += proc_row_bytes(line, "HugetlbPages:");
    status->page_tables += proc_row_bytes(line, "VmPTE:");
}

int process_status_read(pid_t thread, struct process_status *status)
{
    *status = (struct process_status){0};
    FILE *file = fopen(SHORT_TEXT("/proc/%d/status", thread), "re");
    if (!file)
        return errno == ENOENT ? -ESRCH : -errno;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        take_row(line, status);
    free(line);
    fclose(file);
    return status->pid > 0 ? 0 : -ESRCH;
}
