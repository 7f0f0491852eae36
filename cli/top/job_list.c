#include "job_list.h"

#include "base/clock.h"
#include "base/units.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SOCKET_LIST "/proc/net/unix"
#define LISTENING "00010000"

static void hang_up(struct watched_job *job)
{
    if (job->call >= 0)
        close(job->call);
    job->call = -1;
    job->is_awaited = false;
}

/* Returns a connection, even to a pager that is stopped, unless its queue has filled. */
static int dial(const char *name, struct ucred *owner)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    memcpy(address.sun_path + 1, name, length);
    int call = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (call < 0)
        return -errno;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int status = 0;
    if (connect(call, (struct sockaddr *)&address, size) != 0 ||
        getsockopt(call, SOL_SOCKET, SO_PEERCRED, owner, &(socklen_t){sizeof *owner}) != 0)
        status = -errno;
    else if (!job_status_may_watch(geteuid(), owner->uid))
        status = -EACCES;
    if (status == 0)
        return call;
    close(call);
    return status;
}

static bool is_known(const struct job_list *job_list, const char *name)
{
    for (size_t i = 0; i < job_list->count; i++)
        if (strcmp(job_list->jobs[i]->socket_name, name) == 0)
            return true;
    return false;
}

static bool is_our_failure(int status)
{
    return status == -EMFILE || status == -ENFILE || status == -ENOMEM;
}

static int ask_newcomer(struct job_list *job_list, const char *name, pid_t pid)
{
    struct ucred owner = {0};
    int call = dial(name, &owner);
    if (call < 0)
        return is_our_failure(call) ? call : 0;
    struct watched_job *job = job_list->count < MOST_JOBS ? calloc(1, sizeof *job) : NULL;
    if (!job) {
        close(call);
        job_list->is_incomplete = true;
        return job_list->count < MOST_JOBS ? -ENOMEM : 0;
    }
    snprintf(job->socket_name, sizeof job->socket_name, "%s", name);
    job->pid = pid;
    job->pager_pid = owner.pid;
    job->uid = owner.uid;
    job->call = call;
    job->state = JOB_SILENT;
    job->is_awaited = true;

    size_t place = job_list->count++;
    for (; place > 0 && job_list->jobs[place - 1]->pid > pid; place--)
        job_list->jobs[place] = job_list->jobs[place - 1];
    job_list->jobs[place] = job;
    return 0;
}

/* The kernel's list can skip a socket while others come and go, so it is only for finding jobs. */
static int ask_again(struct watched_job *job)
{
    if (job->call >= 0)
        return 0;
    struct ucred owner = {0};
    int call = dial(job->socket_name, &owner);
    if (is_our_failure(call))
        return call;
    /* Anybody can take the name of a pager that has gone. */
    bool is_same = call >= 0 && owner.pid == job->pager_pid && owner.uid == job->uid;
    job->state = is_same || call == -EAGAIN ? JOB_SILENT : JOB_ENDED;
    job->call = is_same ? call : -1;
    job->is_awaited = is_same;
    if (call >= 0 && !is_same)
        close(call);
    return 0;
}

static bool is_wanted(const struct job_list *job_list, pid_t pid)
{
    bool wanted = job_list->wanted_count == 0;
    for (size_t i = 0; i < job_list->wanted_count; i++)
        wanted |= job_list->wanted[i] == pid;
    return wanted;
}

/* Anybody can put any text in this list. A name counts for nothing until its owner is known. */
static int ask_all(struct job_list *job_list, FILE *list)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < job_list->count; i++)
        status = ask_again(job_list->jobs[i]);
    for (char line[512]; status == 0 && fgets(line, sizeof line, list);) {
        char pid_digits[10];
        int start = 0;
        int end = 0;
        if (sscanf(line,
                   "%*s %*s %*s " LISTENING " %*s %*s %*s @%n" JOB_STATUS_PREFIX
                   "%9[0-9]-%*16[0-9a-f]%n",
                   &start, pid_digits, &end) != 1 ||
            end == 0 || line[end] != '\n')
            continue;
        line[end] = '\0';
        pid_t pid = (pid_t)strtol(pid_digits, NULL, 10);
        if (is_wanted(job_list, pid) && !is_known(job_list, line + start))
            status = ask_newcomer(job_list, line + start, pid);
    }
    return status;
}

static void hear(struct watched_job *job)
{
    struct job_status job_status;
    ssize_t length = recv(job->call, &job_status, sizeof job_status, MSG_TRUNC);
    hang_up(job);
    if (length <= 0) {
        job->state = JOB_ENDED;
    } else if (!reading_accept(&job_status, (size_t)length)) {
        job->state = JOB_UNREADABLE;
    } else {
        job->state = JOB_RUNNING;
        job->rates = reading_compare(&job->job_status, &job_status);
        job->job_status = job_status;
    }
}

static void hear_all(struct job_list *job_list, uint64_t deadline)
{
    struct pollfd calls[MOST_JOBS];
    for (uint64_t now = clock_now();; now = clock_now()) {
        bool goes_on = false;
        for (size_t i = 0; i < job_list->count; i++) {
            calls[i] = (struct pollfd){.fd = job_list->jobs[i]->call, .events = POLLIN};
            goes_on |= job_list->jobs[i]->is_awaited && now < deadline;
        }
        poll(calls, job_list->count, goes_on ? (int)((deadline - now) / MILLISECOND) + 1 : 0);
        for (size_t i = 0; i < job_list->count; i++)
            if (calls[i].revents)
                hear(job_list->jobs[i]);
        if (!goes_on)
            return;
    }
}

/* A call that is unanswered stays open, or a stopped pager's queue would fill with new ones. */
static void conclude(struct job_list *job_list)
{
    size_t kept = 0;
    for (size_t i = 0; i < job_list->count; i++) {
        struct watched_job *job = job_list->jobs[i];
        if (job->state == JOB_ENDED) {
            hang_up(job);
            free(job);
            continue;
        }
        job->is_awaited = false;
        job_list->jobs[kept++] = job;
    }
    job_list->count = kept;
}

int job_list_take(struct job_list *job_list, uint64_t patience, struct error *error)
{
    FILE *list = fopen(SOCKET_LIST, "re");
    if (!list)
        return error_set(error, -errno, "cannot read " SOCKET_LIST ": %s; mount /proc",
                         strerror(errno));
    job_list->is_incomplete = false;
    int status = ask_all(job_list, list);
    fclose(list);
    if (status < 0)
        return error_set(error, status,
                         "cannot ask every job: %s; raise ulimit -n, or pick some with --pid",
                         strerror(-status));
    hear_all(job_list, clock_now() + patience);
    conclude(job_list);
    return 0;
}

void job_list_destroy(struct job_list *job_list)
{
    for (size_t i = 0; i < job_list->count; i++) {
        hang_up(job_list->jobs[i]);
        free(job_list->jobs[i]);
    }
    job_list->count = 0;
}
