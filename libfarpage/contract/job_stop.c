#include "contract/job_stop.h"

#include "base/text.h"
#include "base/units.h"
#include "contract/raw.h"
#include "contract/signal_action.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#define STOPPING_THREAD_NAME "farpage-stop"

/* A thread with a SIGSTOP pending runs no more user code, but may yet complete a fork or exec. */
#define KERNEL_PATIENCE (250 * MILLISECOND)
#define AGENT_PATIENCE (2 * SECOND)
#define TURN_PATIENCE (5 * SECOND)

enum {
    MOST_AT_ONCE = 1024,
};

struct sweep {
    const struct ticket *ticket;
    char job_name[TICKET_NAME_BYTES];
    struct process_id self;
    uint64_t began;
    uint64_t settled_by; /* Waiting for the kernel ends then. */
    bool must_repeat;
    size_t count;
    struct process_id *frozen; /* MOST_AT_ONCE of them, oldest first. */
};

static void park(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    for (;;)
        raw_syscall(SYS_pause);
}

static void park_thread(int thread, void *count)
{
    struct procfs_stat stat;
    if (procfs_read_stat(thread, "stat", &stat))
        raw_syscall(SYS_tgkill, raw_syscall(SYS_getpid), stat.id.pid, LIBC_SIGNAL);
    ++*(size_t *)count;
}

void job_stop_own_threads(void)
{
    struct signal_action action = signal_action_for(park, SA_ONSTACK);
    signal_mask_swap(action.mask);
    signal_action_swap(LIBC_SIGNAL, &action);
    size_t count = 0;
    for (size_t before = SIZE_MAX; count != before;) {
        before = count;
        count = 0;
        procfs_each(AT_FDCWD, "/proc/self/task", park_thread, &count);
    }
    raw_syscall(SYS_prctl, PR_SET_NAME, STOPPING_THREAD_NAME);
}

void job_stop_await_turn(const struct ticket *ticket)
{
    struct sockaddr_un address;
    socklen_t length = ticket_address(ticket, &address);
    long socket = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    /* Anybody can take the name, so the wait has an end. */
    uint64_t deadline = raw_now() + TURN_PATIENCE;
    while (raw_syscall(SYS_bind, socket, &address, length) == -EADDRINUSE && raw_now() < deadline)
        raw_sleep(MILLISECOND);
}

static bool is_ticket_of_job(const char *entry, const void *job_name)
{
    return starts_with(entry, TICKET_VARIABLE "=") && strstr(entry, job_name);
}

static bool is_member_file_of_job(const char *mapping, const void *job_name)
{
    const char *path = strchr(mapping, '/');
    return path && starts_with(path, "/memfd:" MEMBER_FILE_PREFIX) && strstr(path, job_name);
}

static const struct process_id *find_frozen(const struct sweep *sweep, int64_t pid)
{
    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->frozen[i].pid == pid)
            return &sweep->frozen[i];
    return NULL;
}

static bool is_frozen(const struct sweep *sweep, struct process_id id)
{
    const struct process_id *found = find_frozen(sweep, id.pid);
    return found && process_id_equal(*found, id);
}

static void wait_for_kernel(struct sweep *sweep)
{
    sweep->must_repeat |= raw_now() < sweep->settled_by;
}

struct search {
    struct sweep *sweep;
    bool found;
    bool forbidden;
};

static void search_memory(int task, void *context)
{
    struct search *search = context;
    const char *name = search->sweep->job_name;
    long environment_bytes = 0;
    search->found =
        search->found ||
        procfs_find(task, "environ", '\0', is_ticket_of_job, name, &environment_bytes) ||
        procfs_find(task, "maps", '\n', is_member_file_of_job, name, &(long){0});

    struct procfs_stat after;
    if (search->found || !procfs_read_stat(task, "stat", &after) || after.mapped_bytes == 0)
        return;
    search->forbidden |= environment_bytes == -EACCES;
    bool in_exec = after.environment_end == 0 ||
                   after.environment_end - after.environment_start != (uint64_t)environment_bytes;
    if (environment_bytes >= 0 && in_exec)
        wait_for_kernel(search->sweep);
}

static bool is_member(struct sweep *sweep, int process, const struct procfs_stat *stat)
{
    struct search search = {sweep, is_frozen(sweep, stat->id), false};
    /* The files of a process go blank when its main thread exits. */
    if (stat->state == 'Z' && stat->threads > 1)
        procfs_each(process, "task", search_memory, &search);
    else if (stat->mapped_bytes > 0)
        search_memory(process, &search);
    if (search.found || !search.forbidden || sweep->ticket->starter_kind == STARTER_REGIONS)
        return search.found;

    /* One that is not dumpable shows neither mark, so its parent answers for it. */
    struct procfs_stat parent;
    if (stat->id.start_time < sweep->ticket->pager_start_time)
        return false;
    return find_frozen(sweep, stat->parent) ||
           (procfs_read_stat_of(stat->parent, &parent) &&
            process_id_equal(parent.id, sweep->ticket->starter));
}

struct threads {
    int64_t to_stop; /* The process, or 0 to only look. */
    bool any_runs;
    bool has_agent;
    bool stops_itself;
};

/* One thread takes a process's SIGSTOP for all. Were it stuck in the kernel, the rest would run. */
static void check_thread(int thread, void *context)
{
    struct threads *threads = context;
    struct procfs_stat stat;
    if (!procfs_read_stat(thread, "stat", &stat) || strchr("TtZX", stat.state))
        return;
    threads->any_runs = true;
    threads->has_agent |= strcmp(stat.name, AGENT_THREAD_NAME) == 0;
    threads->stops_itself |= strcmp(stat.name, STOPPING_THREAD_NAME) == 0;
    if (threads->to_stop)
        raw_syscall(SYS_tgkill, threads->to_stop, stat.id.pid, SIGSTOP);
}

static bool is_spared(struct sweep *sweep, int process, struct process_id id)
{
    bool is_starter = process_id_equal(id, sweep->ticket->starter);
    if (is_starter && sweep->ticket->starter_kind == STARTER_LAUNCHER)
        return true;
    struct threads threads = {0};
    procfs_each(process, "task", check_thread, &threads);
    /* An agent must first see to it that no far page reads as zeros while its process dies. */
    bool is_awaited = threads.has_agent && raw_now() < sweep->began + AGENT_PATIENCE;
    sweep->must_repeat |= is_awaited;
    /* The job's caller takes the status from the starter, so that exits by itself if it can. */
    return is_awaited || (is_starter && threads.stops_itself);
}

static void note_frozen(struct sweep *sweep, struct process_id id)
{
    size_t place = sweep->count++;
    for (; place > 0 && sweep->frozen[place - 1].start_time > id.start_time; place--)
        sweep->frozen[place] = sweep->frozen[place - 1];
    sweep->frozen[place] = id;
    sweep->settled_by = raw_now() + KERNEL_PATIENCE;
    sweep->must_repeat = true;
}

/* A process's directory is a pidfd too: what is read through it and signalled is one process. */
static void freeze_if_member(int process, void *context)
{
    struct sweep *sweep = context;
    struct procfs_stat stat;
    if (!procfs_read_stat(process, "stat", &stat) || process_id_equal(stat.id, sweep->self))
        return;
    bool is_new = !is_frozen(sweep, stat.id);
    if (!is_member(sweep, process, &stat) || (is_new && is_spared(sweep, process, stat.id)) ||
        raw_syscall(SYS_pidfd_send_signal, process, SIGSTOP) != 0)
        return;

    /* tgkill() takes the numbers of the caller's namespace, which /proc may not show. */
    bool is_own_proc = sweep->self.pid == raw_syscall(SYS_getpid);
    struct threads threads = {.to_stop = is_own_proc ? stat.id.pid : 0};
    procfs_each(process, "task", check_thread, &threads);
    if (threads.any_runs)
        wait_for_kernel(sweep);
    if (is_new && sweep->count < MOST_AT_ONCE)
        note_frozen(sweep, stat.id);
}

static void kill_process(struct process_id id)
{
    int process = procfs_open(id.pid);
    struct procfs_stat stat;
    if (procfs_read_stat(process, "stat", &stat) && process_id_equal(stat.id, id))
        raw_syscall(SYS_pidfd_send_signal, process, SIGKILL);
    raw_syscall(SYS_close, process);
}

void job_stop_pager(const struct ticket *ticket)
{
    kill_process((struct process_id){ticket->pager_pid, ticket->pager_start_time});
}

void job_stop_members(const struct ticket *ticket)
{
    static struct process_id frozen[MOST_AT_ONCE];
    struct procfs_stat self;
    if (!procfs_read_stat(AT_FDCWD, "/proc/self/stat", &self))
        return;
    struct sweep sweep = {.ticket = ticket, .self = self.id, .began = raw_now(), .frozen = frozen};
    ticket_name(ticket, sweep.job_name);

    /* A round that finds nobody proves that none was born late. One may be stuck in the kernel. */
    for (size_t short_rounds = 0; short_rounds < 3; short_rounds += sweep.count < MOST_AT_ONCE) {
        sweep.count = 0;
        sweep.settled_by = raw_now() + KERNEL_PATIENCE;
        /* Process ids can wrap around during one pass, but not during two. */
        for (int quiet_passes = 0; quiet_passes < 2; raw_sleep(MILLISECOND)) {
            sweep.must_repeat = false;
            procfs_each_process(freeze_if_member, &sweep);
            quiet_passes = sweep.must_repeat ? 0 : quiet_passes + 1;
        }
        if (sweep.count == 0)
            return;
        /* The youngest first: an exit that orphans a process group continues its members. */
        for (size_t i = sweep.count; i > 0; i--)
            kill_process(frozen[i - 1]);
    }
}
