#include "job/attach_handshake.h"

#include "base/mutex.h"
#include "contract/message.h"
#include "job/coredump/cores.h"
#include "job/process_limit.h"
#include "pager/fork_snapshot.h"
#include "pager/kernel/mappings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static struct message welcome(const struct job *job, int status)
{
    return (struct message){
        .kind = MESSAGE_WELCOME, .status = status, .secret = job->ticket.pager_secret};
}

/* `ulimit -f` applies to a memfd too. A System V segment serves then. */
static int share_mailbox(struct space *space, struct message *message, int *descriptor)
{
    void *memory = MAP_FAILED;
    *descriptor = memfd_create("farpage-mailbox", MFD_CLOEXEC);
    if (*descriptor < 0)
        return -errno;
    if (ftruncate(*descriptor, sizeof(struct mailbox)) == 0) {
        memory =
            mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    } else {
        close(*descriptor);
        *descriptor = -1;
        int segment = shmget(IPC_PRIVATE, sizeof(struct mailbox), 0600);
        memory = shmat(segment, NULL, 0);
        shmctl(segment, IPC_RMID, NULL);
        message->segment = segment;
    }
    if (memory == MAP_FAILED)
        return -ENOMEM;
    space->process.mailbox = memory;
    space->process.mailbox->space_id = space->id;
    return 0;
}

/* A forking parent's THAW can come at any point of its child's conversation. */
static int receive(int socket, enum message_kind kind, struct message *message,
                   struct passed_fds *passed_fds)
{
    int status;
    while ((status = message_receive(socket, message, passed_fds)) == 0 && message->kind != kind)
        passed_fds_close(passed_fds);
    return status;
}

/* The process opens its own where it can, and the pager where that one has lost its /proc. */
static int proc_file(int given, pid_t pid, const char *name)
{
    return given >= 0 ? given : mappings_open(pid, name);
}

static int meet_agent(struct job *job, struct space *space, int socket)
{
    struct message message = welcome(job, 0);
    struct passed_fds passed_fds = {.descriptors = {job->device, -1, -1}};
    int *mailbox = &passed_fds.descriptors[WELCOME_MAILBOX];
    message.status = share_mailbox(space, &message, mailbox);
    int status = message_send(socket, &message, &passed_fds);
    if (*mailbox >= 0)
        close(*mailbox);
    if (status < 0 || message.status < 0)
        return -EPIPE;

    status = receive(socket, MESSAGE_INTRODUCE, &message, &passed_fds);
    if (status < 0)
        return status;
    struct process *process = &space->process;
    process->pid = passed_fds.sender;
    process->agent_tid = message.introduction.agent_tid;
    process->agent_area = message.introduction.agent_area;
    process->uffd = passed_fds.descriptors[INTRODUCE_UFFD];
    process->smaps = proc_file(passed_fds.descriptors[INTRODUCE_SMAPS], process->pid, "smaps");
    process->pagemap =
        proc_file(passed_fds.descriptors[INTRODUCE_PAGEMAP], process->pid, "pagemap");
    return process->uffd >= 0 ? 0 : -EMFILE;
}

static void conclude(struct job *job, struct space *space, int socket, struct message *answer)
{
    space->process.socket = socket;
    if (answer->status == 0)
        cores_watch(space);
    /* The answer goes first, so that no order can overtake it. Faults wait in the kernel. */
    message_send(socket, answer,
                 &(struct passed_fds){.descriptors = {space->process.pagemap, -1, -1}});
    if (answer->status == 0) {
        log_line(LOG_DEBUG, "process %d is attached", space->process.pid);
        pager_attach(job->pager, space);
    } else {
        pager_abandon(job->pager, space);
    }
    space_release(space);
}

/* A space for one more process. NULL if it cannot have one, which the process has been told. */
static struct space *admit(struct job *job, int socket, const struct space *parent)
{
    static struct mutex lock = MUTEX_OF_RANK(RANK_ADMISSION);
    struct error error;
    int status = parent ? snapshot_check(parent, &error) : 0;
    mutex_lock(&lock);
    struct message refusal =
        welcome(job, status < 0 ? status : process_limit_check(job->pager, &error));
    struct space *space = refusal.status == 0 ? pager_add_space(job->pager) : NULL;
    mutex_unlock(&lock);
    if (!space) {
        snprintf(refusal.text, sizeof refusal.text, "%s", error.text);
        message_send(socket, &refusal, NULL);
        close(socket);
    }
    return space;
}

void handshake_process(struct job *job, int socket)
{
    struct space *space = admit(job, socket, NULL);
    if (!space)
        return;
    struct message answer = welcome(job, meet_agent(job, space, socket));
    if (answer.status == 0 && (space->process.smaps < 0 || space->process.pagemap < 0)) {
        answer.status = -EACCES;
        snprintf(answer.text, sizeof answer.text, "its page map in /proc cannot be opened");
    }
    conclude(job, space, socket, &answer);
}

static int send_ranges(struct job *job, int socket, const struct range_set *ranges)
{
    struct message message = welcome(job, 0);
    message.range_count = ranges->count;
    int status = message_send(socket, &message, NULL);
    for (size_t sent = 0; status == 0 && sent < ranges->count; sent += message.range_count) {
        message.kind = MESSAGE_RANGES;
        message.range_count = min_u64(ranges->count - sent, MESSAGE_RANGE_COUNT);
        memcpy(message.ranges, &ranges->items[sent], message.range_count * sizeof(struct range));
        status = message_send(socket, &message, NULL);
    }
    return status;
}

/* Whichever speaks first, the parent or the child, shows that the clone is over. */
static int await_child(struct snapshot *snapshot, int socket)
{
    struct message message;
    int status;
    do {
        status = message_receive(socket, &message, NULL);
        snapshot_thaw(snapshot);
    } while (status == 0 && message.kind != MESSAGE_ATTACH);
    return status;
}

void handshake_child(struct job *job, int socket, uint64_t parent_id)
{
    struct space *parent = pager_find_space(job->pager, parent_id);
    if (!parent) {
        close(socket);
        return;
    }
    struct space *child = admit(job, socket, parent);
    if (!child) {
        space_release(parent);
        return;
    }
    struct snapshot snapshot;
    struct error error = {""};
    int status = snapshot_take(&snapshot, parent, child);
    if (status == 0)
        status = send_ranges(job, socket, &snapshot.fenced);
    if (status == 0)
        status = await_child(&snapshot, socket);
    if (status == 0)
        status = meet_agent(job, snapshot.child, socket);
    if (status == 0)
        status = snapshot_hand_over(&snapshot, &error);
    snapshot_end(&snapshot);

    struct message answer = welcome(job, status);
    snprintf(answer.text, sizeof answer.text, "%s", error.text);
    conclude(job, snapshot.child, socket, &answer);
}
