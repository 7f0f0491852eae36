#include "job/footprint/processes.h"

#include "attach/join/launch.h"
#include "base/stop.h"
#include "base/text.h"
#include "contract/procfs.h"
#include "pager/kernel/threads.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum search {
    SEARCH_FOUND,
    SEARCH_MISSED,
    SEARCH_EMPTY,
    SEARCH_REFUSED
};

/* Beyond this many new ids, listing /proc costs less than trying each. */
enum {
    MOST_IDS_TRIED = 128
};

/* 0 if it cannot be read. */
static pid_t read_newest_id(void)
{
    char line[128];
    procfs_read(AT_FDCWD, "/proc/loadavg", line, sizeof line);
    const char *last = strrchr(line, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static bool contains(const char *record, const void *wanted)
{
    return strstr(record, wanted) != NULL;
}

static enum search search(pid_t pid, const char *name, char separator, const char *wanted)
{
    long length;
    if (procfs_find(AT_FDCWD, SHORT_TEXT("/proc/%d/%s", pid, name), separator, contains, wanted,
                    &length))
        return SEARCH_FOUND;
    return length < 0 ? SEARCH_REFUSED : length == 0 ? SEARCH_EMPTY : SEARCH_MISSED;
}

/* The first process lacks the ticket, and a server may write its title over its environment. */
static enum search search_for_job(const struct ticket *ticket, pid_t thread)
{
    char entry[TICKET_ENTRY_BYTES];
    ticket_format(ticket, entry);
    enum search result = search(thread, "environ", '\0', entry);
    struct stat member_file;
    if (result == SEARCH_FOUND || result == SEARCH_REFUSED ||
        fstat(ticket->member_file_descriptor, &member_file) != 0)
        return result;
    return search(thread, "maps", '\n', SHORT_TEXT(" %ju ", (uintmax_t)member_file.st_ino)) ==
                   SEARCH_FOUND
               ? SEARCH_FOUND
               : result;
}

static size_t position_of(const struct processes *processes, pid_t pid)
{
    size_t low = 0;
    for (size_t high = processes->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (processes->items[middle].pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct member *processes_find(const struct processes *processes, pid_t pid)
{
    size_t at = position_of(processes, pid);
    return at < processes->count && processes->items[at].pid == pid ? &processes->items[at] : NULL;
}

struct member *processes_add(struct processes *processes, pid_t pid)
{
    struct member *member = processes_find(processes, pid);
    if (member)
        return member;
    processes->items =
        must_have_room(processes->items, sizeof *member, processes->count, &processes->capacity);
    size_t at = position_of(processes, pid);
    member = &processes->items[at];
    memmove(member + 1, member, (processes->count++ - at) * sizeof *member);
    *member = (struct member){.pid = pid, .thread = pid, .is_fork = process_is_fork(pid)};
    processes_read_status(processes, member);
    return member;
}

static void find_living_thread(struct member *member)
{
    const char *pattern = SHORT_TEXT("/proc/%d/task/*", member->pid);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc && !member->status.has_memory; i++) {
        member->thread = (pid_t)strtol(basename(threads.gl_pathv[i]), NULL, 10);
        process_status_read(member->thread, &member->status);
    }
    globfree(&threads);
}

/* As after a vfork(). Containers forbid kcmp(), and then equal figures have to do. */
static bool has_parents_memory(const struct processes *processes, const struct member *member)
{
    const struct member *parent = processes_find(processes, member->status.parent);
    if (!parent || !member->is_fork)
        return false;
    long order = syscall(SYS_kcmp, member->thread, parent->thread, KCMP_VM, 0, 0);
    struct process_status now;
    return order >= 0
               ? order == 0
               : process_status_read(parent->thread, &now) == 0 &&
                     now.file == member->status.file && now.anonymous == member->status.anonymous;
}

bool processes_read_status(const struct processes *processes, struct member *member)
{
    member->thread = member->pid;
    int status = process_status_read(member->pid, &member->status);
    if (!member->status.has_memory && member->status.threads > 1)
        find_living_thread(member);
    bool is_launcher =
        member->pid == processes->launcher ||
        (member->is_fork && processes->launcher && member->status.parent == processes->launcher);
    member->is_absent =
        is_launcher || !member->status.has_memory || has_parents_memory(processes, member);
    return status != -ESRCH;
}

/* An exec may take a process out of the job. In the middle of one its environment is empty. */
static bool follow(const struct processes *processes, struct member *member)
{
    struct process_status before = member->status;
    if (!processes_read_status(processes, member))
        return false;
    if (!member->status.has_memory)
        return true;
    bool has_executed = member->is_fork && !process_is_fork(member->pid);
    bool may_have_executed = !member->is_fork && strcmp(before.name, member->status.name) != 0;
    if (has_executed || (may_have_executed && !member->walk.was_sharing))
        member->walk = (struct walk){0};
    member->is_fork &= !has_executed;
    member->is_confirmed &= !has_executed && !may_have_executed;
    if (member->is_confirmed || member->charge.is_attached)
        return true;
    enum search result = search_for_job(processes->ticket, member->thread);
    member->is_confirmed = result != SEARCH_EMPTY;
    return result != SEARCH_MISSED;
}

/* One that may not be read, as after a setuid(), belongs where its parent does. */
static void consider(struct processes *processes, pid_t pid)
{
    struct member candidate = {.pid = pid};
    if (processes_find(processes, pid) || pid == processes->ticket->pager_pid ||
        process_status_read(pid, &candidate.status) < 0 || candidate.status.pid != pid)
        return;
    candidate.thread = pid;
    if (!candidate.status.has_memory)
        find_living_thread(&candidate);
    enum search result = search_for_job(processes->ticket, candidate.thread);
    if (result == SEARCH_FOUND ||
        (result == SEARCH_REFUSED && processes_find(processes, candidate.status.parent)))
        processes_add(processes, pid);
}

/* Ids start again from the bottom once they have reached the top. */
static void consider_listed(struct processes *processes, pid_t after, pid_t last)
{
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (const struct dirent *entry; (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && (after < last ? pid > after && pid <= last : pid > after || pid <= last))
            consider(processes, pid);
    }
    closedir(all);
}

/* Each id is tried twice, since a process shows nothing in the middle of its fork or its exec. */
static void find_new(struct processes *processes)
{
    pid_t newest = read_newest_id();
    if (newest <= 0)
        return;
    pid_t after = processes->newest[1];
    if (newest < after || newest - after > MOST_IDS_TRIED)
        consider_listed(processes, after, newest);
    else
        for (pid_t pid = after + 1; pid <= newest; pid++)
            consider(processes, pid);
    processes->newest[1] = processes->newest[0];
    processes->newest[0] = newest;
}

void processes_refresh(struct processes *processes)
{
    /* In two steps, so that parents can be found meanwhile. */
    for (size_t i = 0; i < processes->count; i++)
        if (!follow(processes, &processes->items[i]))
            processes->items[i].thread = 0;
    size_t kept = 0;
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].thread != 0)
            processes->items[kept++] = processes->items[i];
    processes->count = kept;
    find_new(processes);
}

void processes_init(struct processes *processes, const struct ticket *ticket, pid_t first)
{
    *processes =
        (struct processes){.ticket = ticket, .newest = {ticket->pager_pid, ticket->pager_pid}};
    processes->launcher = getenv(FIRST_WORD_VARIABLE) ? first : 0;
    /* It has yet to join the member file, so it shares no page with the job. */
    struct member *member = processes_add(processes, first);
    member->is_confirmed = true;
    member->is_fork = false;
}
