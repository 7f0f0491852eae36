#include "attach/fork.h"

#include "attach/agent/orders.h"
#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "attach/syscall_dispatch.h"
#include "contract/message.h"
#include "contract/raw.h"
#include "contract/rlimits.h"
#include "contract/syscall_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    STACK_BYTES = 32 * 1024
};

/*
 * The fork in hand, under the attachment's lock. From the freeze until the child is attached no
 * fault is served, so all that is touched meanwhile lies here, the stack too.
 */
static struct {
    long number;
    struct clone_args request;
    long result;
    int32_t pidfd;
    int connection;
    struct range *fenced;
    uint64_t fenced_count;
    struct message message;
    alignas(16) uint8_t stack[STACK_BYTES];
} forking;

static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_plain;

bool fork_is_requested(long number, const long arguments[6])
{
    if (number == SYS_clone3)
        return arguments[0] && arguments[1] >= CLONE_ARGS_SIZE_VER0 &&
               !(((const struct clone_args *)arguments[0])->flags & CLONE_VM);
    return number == SYS_fork || (number == SYS_clone && !(arguments[0] & CLONE_VM));
}

static struct clone_args decode(const struct caught_syscall *call)
{
    const long *a = call->arguments;
    struct clone_args request = {.exit_signal = SIGCHLD};
    if (call->number == SYS_clone3)
        memcpy(&request, (const void *)a[0], min_u64((uint64_t)a[1], sizeof request));
    else if (call->number == SYS_clone)
        request = (struct clone_args){
            .flags = (uint32_t)a[0] & ~(uint32_t)CSIGNAL,
            .exit_signal = (uint64_t)a[0] & CSIGNAL,
            .stack = (uint64_t)a[1],
            .pidfd = (uint64_t)a[2],
            .parent_tid = (uint64_t)a[2],
            .child_tid = (uint64_t)a[3],
            .tls = (uint64_t)a[4],
        };
    return request;
}

/* The kernel would write the new ids into memory that may be far, so finish() writes them. */
static long clone_here(void)
{
    struct clone_args request = forking.request;
    request.flags &= ~(uint64_t)(CLONE_CHILD_SETTID | CLONE_PARENT_SETTID);
    request.stack = request.stack_size = 0;
    request.pidfd = (uint64_t)&forking.pidfd;
    if (forking.number == SYS_clone3)
        return raw_syscall(SYS_clone3, &request, sizeof request);
    return raw_syscall(SYS_clone, request.flags | request.exit_signal, NULL, request.pidfd,
                       request.child_tid, request.tls);
}

static int receive_fenced(void)
{
    uint64_t count = forking.message.range_count;
    long memory = raw_syscall(SYS_mmap, NULL, (count + 1) * sizeof(struct range),
                              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        return (int)memory;
    forking.fenced = (struct range *)memory;
    forking.fenced_count = count;

    for (uint64_t received = 0; received < count; received += forking.message.range_count) {
        int status = message_receive(forking.connection, &forking.message, NULL);
        if (status < 0)
            return status;
        memcpy(forking.fenced + received, forking.message.ranges,
               forking.message.range_count * sizeof(struct range));
    }
    return 0;
}

/* A fork needs no descriptor, so one is taken from above the soft limit if none is free. */
static int connect_to_pager(const struct ticket *ticket)
{
    int connection = message_connect(ticket);
    if (connection == -EMFILE) {
        uint64_t soft = limit_values(LIMIT_DESCRIPTORS).rlim_cur;
        limit_set_soft(LIMIT_DESCRIPTORS, RLIM_INFINITY);
        connection = message_connect(ticket);
        limit_set_soft(LIMIT_DESCRIPTORS, soft);
    }
    if (connection < 0 || !(forking.request.flags & CLONE_PIDFD))
        return connection;

    /* The pidfd is due the lowest number. */
    int higher = (int)raw_syscall(SYS_fcntl, connection, F_DUPFD_CLOEXEC, connection);
    if (higher < 0)
        return connection;
    raw_syscall(SYS_close, connection);
    return higher;
}

/* The child inherits the connection, so it needs no way of its own to reach the pager. */
static int ask_for_snapshot(void)
{
    const struct ticket *ticket = membership_join();
    attachment_await_remaps();
    forking.connection = connect_to_pager(ticket);
    if (forking.connection < 0)
        return forking.connection;
    forking.message =
        (struct message){.kind = MESSAGE_FORK, .parent_id = attachment_mailbox()->space_id};
    int status = message_greet(forking.connection, ticket, &forking.message, NULL);
    return status < 0 ? status : receive_fenced();
}

static void advise_fenced(int advice)
{
    for (uint64_t i = 0; i < forking.fenced_count; i++)
        orders_advise(forking.fenced[i], advice);
}

/* With every page back, the kernel's own fork is right. The child is not attached. */
static void fork_without_pager(int status)
{
    if (forking.connection >= 0)
        raw_syscall(SYS_close, forking.connection);
    forking.message.text[MESSAGE_TEXT_BYTES - 1] = '\0';
    char cause[MESSAGE_TEXT_BYTES];
    if (forking.message.text[0])
        text_join(cause, sizeof cause, forking.message.text);
    else
        text_join(cause, sizeof cause, "its fork cannot be followed: ", text_of_shortage(status));
    attachment_give_up(cause);
    forking.result = clone_here();
    if (forking.result == 0) {
        dispatch_forget_other_threads();
        attachment_inherit_nothing();
    }
}

static void follow(void *unused)
{
    (void)unused;
    forking.connection = -1;
    forking.message.text[0] = '\0';
    /* A child without an agent could not be given its far pages. A filter may kill for the look. */
    bool lacks_agent = !attachment_has_given_up() && attachment_is_armed() &&
                       !syscall_marks_has_filter() && agent_probe_threads(2) == -EAGAIN;
    if (lacks_agent && agent_probe_threads(1) == -EAGAIN) {
        forking.result = -EAGAIN;
        return;
    }
    int status = attachment_has_given_up() ? -ECANCELED
                 : lacks_agent             ? -EAGAIN
                                           : ask_for_snapshot();
    if (status < 0) {
        fork_without_pager(status);
        return;
    }
    /* A child that shares the descriptor table closes the connection for both. */
    int own =
        forking.request.flags & CLONE_FILES
            ? (int)raw_syscall(SYS_fcntl, forking.connection, F_DUPFD_CLOEXEC, forking.connection)
            : forking.connection;
    advise_fenced(MADV_DOFORK);
    forking.result = clone_here();
    advise_fenced(MADV_DONTFORK);

    if (forking.result == 0) {
        dispatch_forget_other_threads();
        attachment_inherit(forking.connection);
    } else {
        message_signal(own, MESSAGE_THAW);
        raw_syscall(SYS_close, own);
    }
    if (forking.result == 0 || (forking.result < 0 && own != forking.connection))
        raw_syscall(SYS_close, forking.connection);
    if (forking.result != 0)
        attachment_await_thaw();
    raw_syscall(SYS_munmap, forking.fenced, (forking.fenced_count + 1) * sizeof(struct range));
}

static void finish(struct caught_syscall *call)
{
    const struct clone_args *request = &forking.request;
    if (forking.result == 0 && (request->flags & CLONE_CHILD_SETTID))
        *(int32_t *)request->child_tid = (int32_t)raw_syscall(SYS_gettid);
    if (forking.result == 0 && request->stack)
        call->context->uc_mcontext.gregs[REG_RSP] = (greg_t)(request->stack + request->stack_size);
    if (forking.result > 0 && (request->flags & CLONE_PARENT_SETTID))
        *(int32_t *)request->parent_tid = (int32_t)forking.result;
    if (forking.result > 0 && (request->flags & CLONE_PIDFD))
        *(int32_t *)request->pidfd = forking.pidfd;
}

static long catch_clone(struct caught_syscall *call)
{
    if (!fork_is_requested(call->number, call->arguments))
        return raw_syscall_with(call->number, call->arguments);

    dispatch_end(call);
    SCOPED_LOCK;
    forking.number = call->number;
    forking.request = decode(call);
    raw_call_on_stack(follow, NULL, forking.stack + STACK_BYTES);
    finish(call);
    return forking.result;
}

void fork_begin(void)
{
    is_plain = attachment_begin_plain_fork();
    if (!is_plain && dispatch_begin(catch_clone) < 0)
        membership_stop("cannot follow a fork, because prctl(PR_SET_SYSCALL_USER_DISPATCH) is "
                        "forbidden: let the seccomp filter allow it");
}

void fork_end(bool in_child)
{
    if (is_plain)
        attachment_end_plain_fork(in_child);
    else
        dispatch_end(NULL);
}

/* Unlike raw_syscall(), this lies where dispatch catches it. */
__asm__(".pushsection .text\n"
        ".globl fork_by_system_call\n"
        ".hidden fork_by_system_call\n"
        "fork_by_system_call:\n"
        "mov %rdi, %rax\n"
        "mov (%rsi), %rdi\n"
        "mov 16(%rsi), %rdx\n"
        "mov 24(%rsi), %r10\n"
        "mov 32(%rsi), %r8\n"
        "mov 8(%rsi), %rsi\n"
        "syscall\n"
        "ret\n"
        ".popsection\n");
