#include "attach/agent.h"

#include "attach/membership.h"
#include "attach/orders.h"
#include "attach/survey.h"
#include "attach/text.h"
#include "contract/job_stop.h"
#include "contract/kernel_abi.h"
#include "contract/message.h"
#include "contract/raw.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

/* Nothing else ends one thread alone. */
#define KILLED_TEXT "a seccomp filter has killed farpage's thread"

enum {
    STACK_BYTES = 32 * 1024,
    LONELINESS_CHECK_MS = 1000,
};

enum {
    AGENT_GONE, /* The kernel writes this as the thread ends, however it does. */
    ERRAND_OPEN,
    ERRAND_DONE
};

/* The result that the calling thread waits for. */
struct errand {
    _Atomic uint32_t state;
    long result;
};

static struct {
    const struct ticket *ticket;
    struct window *window; /* A forked child maps it afresh at the same address. */
    int socket;
    int uffd;
    struct errand errand;
    struct error *error;
    agent_task *task;
    const void *task_argument;
    uint64_t thread_pointer[64]; /* Compilers read a stack guard through it. */
    alignas(16) uint8_t stack[STACK_BYTES];
} agent;

static void finish_errand(long result)
{
    agent.errand.result = result;
    agent.errand.state = ERRAND_DONE;
    raw_syscall(SYS_futex, &agent.errand.state, FUTEX_WAKE, 1);
}

/* False if the agent has gone. */
static bool await_errand(void)
{
    while (agent.errand.state == ERRAND_OPEN)
        raw_syscall(SYS_futex, &agent.errand.state, FUTEX_WAIT, ERRAND_OPEN, NULL);
    return atomic_compare_exchange_strong(&agent.errand.state, &(uint32_t){ERRAND_DONE},
                                          ERRAND_OPEN);
}

static int keep_only_socket(void)
{
    long status = raw_syscall(SYS_close_range, agent.socket + 1, ~0U, CLOSE_RANGE_UNSHARE);
    if (status == 0 && agent.socket > 0)
        status = raw_syscall(SYS_close_range, 0, agent.socket - 1, 0);
    return (int)status;
}

static int map_window(int mailbox, int segment)
{
    long address = raw_syscall(
        SYS_mmap, agent.window, sizeof *agent.window, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (agent.window ? MAP_FIXED : 0), -1, 0);
    if (address < 0)
        return (int)address;
    agent.window = (struct window *)address;
    long status = mailbox >= 0
                      ? raw_syscall(SYS_mmap, address, sizeof(struct mailbox),
                                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, mailbox)
                      : raw_syscall(SYS_shmat, segment, address, SHM_REMAP);
    orders_fence((struct range){(uint64_t)address, (uint64_t)address + sizeof *agent.window});
    raw_syscall(SYS_madvise, address, sizeof *agent.window, MADV_DONTDUMP);
    return status < 0 ? (int)status : 0;
}

static int open_uffd(int device)
{
    agent.uffd = (int)raw_syscall(SYS_ioctl, device, USERFAULTFD_IOC_NEW, O_CLOEXEC | O_NONBLOCK);
    struct uffdio_api api = {.api = UFFD_API, .features = NEEDED_UFFD_FEATURES};
    int status =
        agent.uffd < 0 ? agent.uffd : (int)raw_syscall(SYS_ioctl, agent.uffd, UFFDIO_API, &api);
    if (status == 0)
        status = orders_register(agent.uffd, agent.window->staging, sizeof agent.window->staging,
                                 UFFDIO_REGISTER_MODE_WP);
    if (status == 0)
        status = orders_register(agent.uffd, agent.window->doorbells,
                                 sizeof agent.window->doorbells, UFFDIO_REGISTER_MODE_MISSING);
    return status;
}

static int introduce(struct message *message)
{
    *message = (struct message){
        .kind = MESSAGE_INTRODUCE,
        .introduction = {(uint64_t)agent.window, (int32_t)raw_syscall(SYS_gettid)},
    };
    /* The thread's own, because the main thread's go blank if it exits first. */
    struct enclosures enclosures = {
        .descriptors = {
            agent.uffd,
            (int)raw_syscall(SYS_open, "/proc/thread-self/smaps", O_RDONLY),
            (int)raw_syscall(SYS_open, "/proc/thread-self/pagemap", O_RDONLY),
        }};
    int status = message_send(agent.socket, message, &enclosures);
    enclosures.descriptors[INTRODUCE_UFFD] = -1;
    enclosures_close(&enclosures);
    if (status == 0)
        status = message_receive(agent.socket, message, NULL);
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

    struct enclosures received = {.descriptors = {-1, -1, -1}};
    status = message_greet(agent.socket, agent.ticket, message, &received);
    if (status == 0)
        status = map_window(received.descriptors[WELCOME_MAILBOX], (int)message->segment);
    if (status == 0)
        status = open_uffd(received.descriptors[WELCOME_DEVICE]);
    enclosures_close(&received);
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
    struct mailbox *mailbox = &agent.window->mailbox;
    mailbox->last_words[LAST_WORDS_BYTES - 1] = '\0';
    pin_uffd();
    if (mailbox->last_words[0] && !mailbox->explained)
        membership_say(mailbox->last_words);
    membership_stop_without_pager(mailbox->last_words[0] ? "" : PAGER_DIED_TEXT);
}

/* A program may end its last thread with a bare exit system call, or a seccomp filter may. */
static void exit_if_alone(void)
{
    struct census census = survey_threads();
    if (census.live_threads != 1)
        return;
    struct procfs_stat own;
    bool was_killed =
        procfs_read_stat(AT_FDCWD, "/proc/self/stat", &own) && WIFSIGNALED(own.wait_status);
    raw_syscall(SYS_exit_group,
                was_killed ? EXIT_SIGNAL_BASE + WTERMSIG(own.wait_status) : census.main_status);
}

static void serve(void)
{
    struct pollfd incoming = {.fd = agent.socket, .events = POLLIN};
    struct message message;
    for (;;) {
        if (raw_syscall(SYS_poll, &incoming, 1, LONELINESS_CHECK_MS) == 0) {
            exit_if_alone();
        } else if (message_receive(agent.socket, &message, NULL) < 0) {
            stop_without_pager();
        } else if (message.kind == MESSAGE_ORDER) {
            orders_carry_out(agent.window, agent.uffd);
            message_signal(agent.socket, MESSAGE_DONE);
        } else if (message.kind == MESSAGE_MIRROR) {
            finish_errand(agent.task(agent.task_argument));
        }
    }
}

static void run(void *unused)
{
    (void)unused;
    raw_syscall(SYS_prctl, PR_SET_NAME, AGENT_THREAD_NAME);
    struct message message = {.kind = MESSAGE_ATTACH};
    int status = shake_hands(&message);
    if (status < 0) {
        message.text[MESSAGE_TEXT_BYTES - 1] = '\0';
        text_join(agent.error->text, sizeof agent.error->text,
                  message.text[0] ? message.text : text_of_error(status));
        agent.errand.result = status;
        return;
    }
    survey_open();
    finish_errand(0);
    serve();
}

static void enter(void *unused)
{
    raw_syscall(SYS_arch_prctl, ARCH_SET_FS, agent.thread_pointer);
    run(unused);
}

int agent_start(const struct ticket *ticket, int connection, struct window **window,
                struct error *error)
{
    if (!ticket) {
        text_join(error->text, sizeof error->text, "a resource limit left no room for the pager");
        return -EDQUOT;
    }
    agent.ticket = ticket;
    agent.socket = connection;
    agent.error = error;
    agent.errand = (struct errand){ERRAND_OPEN, 0};
    long status = raw_clone(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                CLONE_CHILD_CLEARTID,
                            agent.stack + STACK_BYTES, enter, NULL, &agent.errand.state);
    if (status < 0) {
        text_join(error->text, sizeof error->text,
                  "cannot start a thread: ", text_of_error(status));
        return (int)status;
    }
    bool lives = await_errand();
    *window = agent.window;
    if (lives || agent.errand.result < 0)
        return (int)agent.errand.result;
    text_join(error->text, sizeof error->text, KILLED_TEXT);
    return -EPERM;
}

void agent_disown(void)
{
    agent.window = NULL;
}

void agent_post_task(agent_task *task, const void *argument)
{
    agent.task = task;
    agent.task_argument = argument;
}

long agent_await_task(void)
{
    if (!await_errand())
        membership_stop(KILLED_TEXT);
    return agent.errand.result;
}
