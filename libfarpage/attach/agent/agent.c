#include "attach/agent/agent.h"

#include "attach/agent/installs.h"
#include "attach/agent/orders.h"
#include "attach/agent/throttle.h"
#include "attach/join/lock.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "contract/job_stop.h"
#include "contract/kernel_abi.h"
#include "contract/message.h"
#include "contract/raw.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/shm.h>

/* Nothing else ends one thread alone. */
#define KILLED_TEXT "a seccomp filter has killed farpage's thread"

enum {
    STACK_BYTES = 32 * 1024,
    LONELINESS_CHECK_MS = 1000,
};

enum {
    AGENT_GONE, /* The kernel writes this as the thread ends, however it does. */
    COMPLETION_OPEN,
    COMPLETION_DONE
};

/* The result that the calling thread waits for. */
struct completion {
    _Atomic uint32_t state;
    long result;
};

static struct {
    const struct ticket *ticket;
    struct agent_area *agent_area; /* A forked child maps it afresh at the same address. */
    int socket;
    int uffd;
    int pagemap;
    int stat;       /* Opened as the agent starts, so that a later chroot takes nothing away. */
    cpu_set_t cpus; /* The process's first. Runtimes pin the thread that starts the agent. */
    struct completion completion;
    long thread;
    bool leaving;
    struct error *error;
    agent_task *task;
    const void *task_argument;
    uint64_t thread_pointer[64]; /* Compilers read a stack guard through it. */
    alignas(16) uint8_t stack[STACK_BYTES];
} agent;

static void finish_completion(long result)
{
    agent.completion.result = result;
    agent.completion.state = COMPLETION_DONE;
    raw_syscall(SYS_futex, &agent.completion.state, FUTEX_WAKE, 1);
}

/* False if the agent has gone. */
static bool await_completion(void)
{
    while (agent.completion.state == COMPLETION_OPEN)
        raw_syscall(SYS_futex, &agent.completion.state, FUTEX_WAIT, COMPLETION_OPEN, NULL);
    return atomic_compare_exchange_strong(&agent.completion.state, &(uint32_t){COMPLETION_DONE},
                                          COMPLETION_OPEN);
}

static int keep_only_socket(void)
{
    long status = raw_syscall(SYS_close_range, agent.socket + 1, ~0U, CLOSE_RANGE_UNSHARE);
    if (status == 0 && agent.socket > 0)
        status = raw_syscall(SYS_close_range, 0, agent.socket - 1, 0);
    return (int)status;
}

/* Returns its address, or -errno. */
static long reserve_agent_area(void)
{
    uint64_t bytes = sizeof(struct agent_area);
    uint64_t spare = agent.agent_area ? 0 : HUGE_PAGE_BYTES;
    long address = raw_syscall(
        SYS_mmap, agent.agent_area, bytes + spare, PROT_NONE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (agent.agent_area ? MAP_FIXED : 0), -1, 0);
    if (address < 0 || spare == 0)
        return address;
    uint64_t before = -((uint64_t)address + offsetof(struct agent_area, staging)) % HUGE_PAGE_BYTES;
    raw_syscall(SYS_munmap, address, before);
    raw_syscall(SYS_munmap, (uint64_t)address + before + bytes, spare - before);
    return address + (long)before;
}

static int map_agent_area(int mailbox, int segment)
{
    long address = reserve_agent_area();
    if (address < 0)
        return (int)address;
    agent.agent_area = (struct agent_area *)address;
    long status = mailbox >= 0
                      ? raw_syscall(SYS_mmap, address, sizeof(struct mailbox),
                                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, mailbox)
                      : raw_syscall(SYS_shmat, segment, address, SHM_REMAP);
    /* Only now, so that a child never needs more of `ulimit -d` than its parent has. */
    if (status >= 0)
        status =
            raw_syscall(SYS_mprotect, address, sizeof *agent.agent_area, PROT_READ | PROT_WRITE);
    orders_fence((struct range){(uint64_t)address, (uint64_t)address + sizeof *agent.agent_area});
    raw_syscall(SYS_madvise, address, sizeof *agent.agent_area, MADV_DONTDUMP);
    return status < 0 ? (int)status : 0;
}

static int open_uffd(int device)
{
    agent.uffd = (int)raw_syscall(SYS_ioctl, device, USERFAULTFD_IOC_NEW, O_CLOEXEC | O_NONBLOCK);
    struct uffdio_api api = {.api = UFFD_API, .features = NEEDED_UFFD_FEATURES};
    int status =
        agent.uffd < 0 ? agent.uffd : (int)raw_syscall(SYS_ioctl, agent.uffd, UFFDIO_API, &api);
    if (status == 0)
        status = orders_register(agent.uffd, agent.agent_area->staging,
                                 sizeof agent.agent_area->staging, UFFDIO_REGISTER_MODE_WP);
    if (status == 0)
        status = orders_register(agent.uffd, agent.agent_area->doorbells,
                                 sizeof agent.agent_area->doorbells, UFFDIO_REGISTER_MODE_MISSING);
    return status;
}

static int introduce(struct message *message)
{
    *message = (struct message){
        .kind = MESSAGE_INTRODUCE,
        .introduction = {(uint64_t)agent.agent_area, (int32_t)raw_syscall(SYS_gettid)},
    };
    /* The thread's own, because the main thread's go blank if it exits first. */
    struct passed_fds passed_fds = {
        .descriptors = {
            agent.uffd,
            (int)raw_syscall(SYS_open, "/proc/thread-self/smaps", O_RDONLY),
            (int)raw_syscall(SYS_open, "/proc/thread-self/pagemap", O_RDONLY),
        }};
    int status = message_send(agent.socket, message, &passed_fds);
    passed_fds.descriptors[INTRODUCE_UFFD] = -1;
    passed_fds_close(&passed_fds);
    if (status == 0)
        status = message_receive(agent.socket, message, &passed_fds);
    agent.pagemap = passed_fds.descriptors[0];
    return status < 0 ? status : message->status;
}

static int shake_hands(struct message *message)
{
    int status = keep_only_socket();
    if (status < 0)
        return status;
    if (agent.socket < 0 && (agent.socket = message_connect(agent.ticket)) < 0) {
        text_join(message->text, sizeof message->text, "the job's pager cannot be reached");
        return agent.socket;
    }

    struct passed_fds received = {.descriptors = {-1, -1, -1}};
    status = message_greet(agent.socket, agent.ticket, message, &received);
    if (status == 0)
        status = map_agent_area(received.descriptors[WELCOME_MAILBOX], (int)message->segment);
    if (status == 0)
        status = open_uffd(received.descriptors[WELCOME_DEVICE]);
    passed_fds_close(&received);
    return status < 0 ? status : introduce(message);
}

/*
 * Once the last userfaultfd closes, far pages read as zeros, and this thread may exit a moment
 * before the others. A pending AIO poll holds the descriptor until the memory itself goes.
 */
static void pin_uffd(void)
{
    aio_context_t context = 0;
    struct iocb poll_request = {.aio_lio_opcode = IOCB_CMD_POLL,
                                .aio_fildes = (uint32_t)agent.uffd};
    struct iocb *requests[] = {&poll_request};
    if (raw_syscall(SYS_io_setup, 1, &context) == 0)
        raw_syscall(SYS_io_submit, context, 1, requests);
}

__attribute__((noreturn)) static void stop_without_pager(void)
{
    struct mailbox *mailbox = &agent.agent_area->mailbox;
    mailbox->stop_message[STOP_MESSAGE_BYTES - 1] = '\0';
    pin_uffd();
    if (mailbox->stop_message[0] && !mailbox->explained)
        membership_say(mailbox->stop_message);
    membership_stop_without_pager(mailbox->stop_message[0] ? "" : PAGER_DIED_TEXT);
}

/* The agent is among them. 0: there is no /proc to ask. */
static uint64_t count_live_threads(struct procfs_stat *stat)
{
    return procfs_reread_stat(agent.stat, stat) ? stat->threads - (stat->state == 'Z') : 0;
}

long agent_exit_if_last(const void *thread_exit)
{
    const struct thread_exit *thread = thread_exit;
    uint64_t live = count_live_threads(&(struct procfs_stat){0});
    return live == 2 || (live == 0 && thread->presumed_last)
               ? raw_syscall(SYS_exit_group, thread->status)
               : 0;
}

/* A program may end its last thread with a bare exit system call, or a seccomp filter may. */
static void exit_if_alone(void)
{
    struct procfs_stat stat;
    if (count_live_threads(&stat) == 1)
        raw_syscall(SYS_exit_group, shell_status(stat.wait_status));
}

static void serve(void)
{
    struct pollfd incoming = {.fd = agent.socket, .events = POLLIN};
    struct agent_handles handles = {agent.agent_area, agent.uffd, agent.pagemap,
                                    &(struct placement){0}};
    struct message message;
    raw_syscall(SYS_arch_prctl, ARCH_SET_GS, agent.agent_area->mailbox.core_tag);
    agent.stat = (int)raw_syscall(SYS_open, "/proc/self/stat", O_RDONLY);
    throttle_open();
    finish_completion(0);
    while (!agent.leaving) {
        if (raw_syscall(SYS_poll, &incoming, 1, LONELINESS_CHECK_MS) == 0) {
            exit_if_alone();
        } else if (message_receive(agent.socket, &message, NULL) < 0) {
            stop_without_pager();
        } else if (message.kind == MESSAGE_ORDER) {
            installs_carry_out(&handles);
            orders_carry_out(&handles);
            message_signal(agent.socket, MESSAGE_DONE);
        } else if (message.kind == MESSAGE_INBOX) {
            installs_carry_out(&handles);
        } else if (message.kind == MESSAGE_MIRROR) {
            finish_completion(agent.task(agent.task_argument));
        } else if (message.kind == MESSAGE_THROTTLE) {
            throttle_callers(&agent.agent_area->mailbox);
        }
    }
}

static void set_up_thread(void)
{
    raw_syscall(SYS_arch_prctl, ARCH_SET_FS, agent.thread_pointer);
    raw_syscall(SYS_prctl, PR_SET_NAME, AGENT_THREAD_NAME);
    raw_syscall(SYS_sched_setaffinity, 0, sizeof agent.cpus, &agent.cpus);
}

static void run(void *unused)
{
    (void)unused;
    set_up_thread();
    struct message message = {.kind = MESSAGE_ATTACH};
    int status = shake_hands(&message);
    if (status == 0) {
        serve();
        return;
    }
    message.text[MESSAGE_TEXT_BYTES - 1] = '\0';
    agent.completion.result =
        text_fail(agent.error, status, message.text[0] ? message.text : text_of_shortage(status));
}

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

void agent_await_end_of(long thread)
{
    while (thread > 0 && raw_syscall(SYS_tgkill, raw_syscall(SYS_getpid), thread, 0) == 0)
        raw_syscall(SYS_sched_yield);
}

/* A thread that cannot serve ends, and leaves its reason as the completion's result. */
static long start(void (*entry)(void *))
{
    agent.completion = (struct completion){COMPLETION_OPEN, -EOWNERDEAD};
    agent.leaving = false;
    agent.thread = raw_clone(THREAD_FLAGS | CLONE_CHILD_CLEARTID, agent.stack + STACK_BYTES, entry,
                             NULL, &agent.completion.state);
    if (agent.thread < 0)
        return agent.thread;
    return await_completion() || agent.completion.result < 0 ? agent.completion.result
                                                             : -EOWNERDEAD;
}

int agent_start(const struct ticket *ticket, int connection, struct agent_area **agent_area,
                struct error *error)
{
    if (!ticket)
        return text_fail(error, -EDQUOT, "a resource limit left no room for the pager");
    agent.ticket = ticket;
    agent.socket = connection;
    agent.error = error;
    long status = start(run);
    *agent_area = agent.agent_area;
    if (agent.thread < 0)
        return text_fail(error, (int)status, "cannot start a thread: ", text_of_shortage(status));
    return status == -EOWNERDEAD ? text_fail(error, -EOWNERDEAD, KILLED_TEXT) : (int)status;
}

static void wait_at(void *lock)
{
    lock_acquire(lock);
    lock_release(lock);
}

int agent_probe_threads(uint32_t threads)
{
    static alignas(16) uint8_t stacks[AGENT_MOST_PROBES][512];
    static _Atomic uint32_t lock;
    long started[AGENT_MOST_PROBES];
    long status = 0;
    lock_acquire(&lock);
    for (uint32_t i = 0; i < threads; i++) {
        started[i] = raw_clone(THREAD_FLAGS, stacks[i] + sizeof stacks[i], wait_at, &lock, NULL);
        status = started[i] < 0 ? started[i] : status;
    }
    lock_release(&lock);
    for (uint32_t i = 0; i < threads; i++)
        agent_await_end_of(started[i]);
    return (int)status;
}

/* The descriptors wait in a socket's queue, where they stay open, until the next agent comes. */
long agent_leave(const void *successor)
{
    if (count_live_threads(&(struct procfs_stat){0}) != 2)
        return -EINVAL;
    int socket = message_connect(successor);
    if (socket < 0)
        return socket;
    int status = message_send(
        socket, &(struct message){.secret = agent.ticket->member_secret},
        &(struct passed_fds){.descriptors = {agent.socket, agent.uffd, agent.pagemap}});
    raw_syscall(SYS_close, socket);
    agent.leaving = status == 0;
    return status;
}

static void take_over(void *unused)
{
    (void)unused;
    set_up_thread();
    long status = keep_only_socket();
    struct message message = {0};
    struct passed_fds received = {.descriptors = {-1, -1, -1}};
    /* Anybody can connect to the socket. */
    while (status >= 0 && !secret_equal(&message.secret, &agent.ticket->member_secret)) {
        passed_fds_close(&received);
        status = raw_syscall(SYS_accept4, agent.socket, NULL, NULL, SOCK_NONBLOCK);
        message_receive((int)status, &message, &received);
        raw_syscall(SYS_close, status);
    }
    if (status < 0 || received.descriptors[1] < 0) {
        agent.completion.result = status < 0 ? status : -EMFILE;
        return;
    }
    raw_syscall(SYS_close, agent.socket);
    agent.socket = received.descriptors[0];
    agent.uffd = received.descriptors[1];
    agent.pagemap = received.descriptors[2];
    serve();
}

int agent_restart(int listener)
{
    agent.socket = listener;
    return (int)start(take_over);
}

pid_t agent_thread(void)
{
    return (pid_t)agent.thread;
}

void agent_note_cpus(void)
{
    raw_syscall(SYS_sched_getaffinity, 0, sizeof agent.cpus, &agent.cpus);
}

void agent_disown(void)
{
    agent.agent_area = NULL;
}

void agent_post_task(agent_task *task, const void *argument)
{
    agent.task = task;
    agent.task_argument = argument;
}

long agent_await_task(void)
{
    if (!await_completion() && !agent.leaving)
        membership_stop(KILLED_TEXT);
    return agent.completion.result;
}
