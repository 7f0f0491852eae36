#include "attach/attachment.h"

#include "attach/agent/noted_ranges.h"
#include "attach/agent/orders.h"
#include "attach/agent/staging.h"
#include "attach/join/lock.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "contract/message.h"
#include "contract/raw.h"
#include "contract/signal_action.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ATTACH_AT_BYTES (8 * MIB)
enum {
    REMAP_WAIT_NANOSECONDS = 100 * MICROSECOND,
    MOST_REMAP_WAITS = 10000
};

static _Atomic uint32_t lock;
static struct agent_area *_Atomic agent_area;
static bool refused;
static bool given_up;
static bool hurried;
static pid_t own_pid; /* Another pid is a vfork child, whose thread would die at its exec. */
static uint32_t next_doorbell;
static uint32_t plain_forks;
static _Atomic int32_t remaps_under_way;
static void (*on_attach)(void);

uint64_t attachment_lock(void)
{
    uint64_t previous = signal_mask_swap(UINT64_MAX);
    lock_acquire(&lock);
    return previous;
}

void attachment_unlock(uint64_t signal_mask)
{
    lock_release(&lock);
    signal_mask_swap(signal_mask);
}

const struct mailbox *attachment_mailbox(void)
{
    return agent_area ? &agent_area->mailbox : NULL;
}

bool attachment_is_armed(void)
{
    return agent_area && agent_area->mailbox.armed;
}

/* A doorbell rings once, until it is discarded. mlockall() uses them all up. */
static void ring(void)
{
    if (next_doorbell == DOORBELLS) {
        raw_syscall(SYS_munlock, agent_area->doorbells, sizeof agent_area->doorbells);
        raw_syscall(SYS_madvise, agent_area->doorbells, sizeof agent_area->doorbells,
                    MADV_DONTNEED);
        next_doorbell = 0;
    }
    (void)*(volatile uint8_t *)agent_area->doorbells[next_doorbell++];
}

static void request(enum request_kind kind, struct range range)
{
    struct request *pending = &agent_area->mailbox.request;
    pending->range = range;
    pending->kind = kind;
    while (pending->kind != REQUEST_NONE)
        ring();
    if (!pending->must_fence)
        return;
    /*
     * The agent would be too late. By then the program may have forked inline, or touched the
     * mapping so that it no longer merges, or moved it so that the fence splits another.
     * Remapped memory may have moved out of the way of the fence that arming ordered.
     */
    if (kind == REQUEST_COVER || kind == REQUEST_REMAPPED)
        orders_fence(range);
    else if (kind == REQUEST_DOFORK) /* A followed fork lifts it. */
        raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_DONTFORK);
    else if (kind == REQUEST_REFENCE)
        raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_NOHUGEPAGE);
}

static long run_on_agent(agent_task *task, const void *argument)
{
    agent_post_task(task, argument);
    request(REQUEST_WAKE_AGENT, (struct range){0});
    return agent_await_task();
}

/* A process that fits says nothing to the pager while its size stays within bounds. */
static void report_writable(void)
{
    struct mailbox *mailbox = &agent_area->mailbox;
    struct notes_extent extent = notes_extent();
    if (extent.handed_over)
        return;
    uint64_t pages = extent.writable_bytes / PAGE_BYTES;
    mailbox->writable = pages;
    if (extent.is_full)
        request(REQUEST_ARM, (struct range){0});
    else if (pages > mailbox->allowance || pages < mailbox->floor)
        request(REQUEST_CHARGE, (struct range){0});
}

static void warn_of_refusal(const char *cause)
{
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "'", program_invocation_name,
              "' runs without far memory: ", cause);
    membership_warn(text);
}

/* Valgrind runs one thread at a time, so one that waits for a page would hold up the agent. */
static bool is_under_valgrind(void)
{
    const char *preloaded = text_find_variable(environ, "LD_PRELOAD");
    return preloaded && strstr(preloaded, "/vgpreload_core-");
}

static int attach(const struct ticket *ticket, struct error *error)
{
    if (is_under_valgrind())
        return text_fail(error, -ENOTSUP, "it runs under valgrind");
    struct agent_area *mapped;
    int status = agent_start(ticket, -1, &mapped, error);
    if (status < 0)
        return status;
    agent_area = mapped;
    report_writable();
    if (on_attach)
        on_attach();
    return 0;
}

static void attach_if_due(void)
{
    struct notes_extent extent = notes_extent();
    bool due = extent.writable_bytes >= ATTACH_AT_BYTES || extent.is_full || hurried;
    if (!due || agent_area || refused || plain_forks > 0 ||
        (own_pid != 0 && own_pid != raw_syscall(SYS_getpid)))
        return;
    const struct ticket *ticket = membership_join();
    if (!ticket)
        return;

    struct error error;
    refused = attach(ticket, &error) < 0;
    if (refused)
        warn_of_refusal(error.text);
}

int attachment_demand(struct error *error)
{
    uint64_t mask = attachment_lock();
    while (!agent_area && plain_forks > 0) {
        attachment_unlock(mask);
        raw_syscall(SYS_sched_yield);
        mask = attachment_lock();
    }
    int status = agent_area ? 0 : attach(membership_join(), error);
    attachment_unlock(mask);
    return status;
}

void attachment_listen(void (*listener)(void))
{
    SCOPED_LOCK;
    on_attach = listener;
    if (agent_area)
        listener();
}

uint64_t attachment_find_touched(struct range range)
{
    SCOPED_LOCK;
    request(REQUEST_FIND_TOUCHED, range);
    return agent_area->mailbox.request.range.start;
}

void attachment_go_unhooked(void)
{
    agent_area->mailbox.unhooked = true;
}

void attachment_disown(void)
{
    lock_reset(&lock);
    notes_clear();
    agent_area = NULL;
    next_doorbell = 0;
    agent_disown();
}

void attachment_begin(void)
{
    uint64_t mask = attachment_lock();
    own_pid = (pid_t)raw_syscall(SYS_getpid);
    agent_note_cpus();
    attachment_unlock(mask);
    /* Not under the lock, so that Ctrl-C works while a slow server is being reached. */
    membership_join();
    mask = attachment_lock();
    attach_if_due();
    attachment_unlock(mask);
}

void attachment_hurry(void)
{
    SCOPED_LOCK;
    hurried |= own_pid == raw_syscall(SYS_getpid);
    attach_if_due();
}

static void after_note(void)
{
    if (agent_area)
        report_writable();
    else
        attach_if_due();
}

void attachment_cover(struct range range, uint64_t writable_end)
{
    range = whole_pages_of(range);
    if (range_is_empty(range))
        return;
    SCOPED_LOCK;
    if (notes_add(range, (struct range){range.start, min_u64(page_ceil(writable_end), range.end)}))
        after_note();
    else
        request(REQUEST_COVER, range);
}

bool attachment_forget(struct range range)
{
    if (agent_area && agent_area->mailbox.registered)
        return false;
    bool was_noted = false;
    SCOPED_LOCK;
    /* Between the notes and the registration nobody would see the range go. */
    if (!notes_remove(whole_pages_of(range), &was_noted))
        request(REQUEST_SETTLE, range);
    else if (agent_area)
        report_writable();
    return was_noted;
}

void attachment_note_writable(struct range range)
{
    SCOPED_LOCK;
    if (notes_add((struct range){0}, whole_pages_of(range)))
        after_note();
}

void attachment_begin_remap(void)
{
    SCOPED_LOCK;
    /* Pages that a call has just discarded must not be taken to move with this one. */
    if (attachment_is_armed())
        request(REQUEST_SETTLE, (struct range){0});
    remaps_under_way++;
}

void attachment_end_remap(void)
{
    /* A signal handler may have forked since the count went up. */
    if (atomic_fetch_sub(&remaps_under_way, 1) < 1)
        remaps_under_way = 0;
}

/* The wait has an end, because realloc() may need a lock that the forking thread holds. */
void attachment_await_remaps(void)
{
    lock_assert_taken(&lock);
    for (int32_t count, waits = 0; (count = remaps_under_way) > 0 && waits < MOST_REMAP_WAITS;
         waits++)
        raw_syscall(SYS_futex, &remaps_under_way, FUTEX_WAIT_PRIVATE, count,
                    &(struct timespec){.tv_nsec = REMAP_WAIT_NANOSECONDS});
}

void attachment_note_policy_change(void)
{
    if (agent_area)
        agent_area->mailbox.policy_changes++;
}

long attachment_protect(long number, const long arguments[6])
{
    SCOPED_LOCK;
    uint64_t start = (uint64_t)arguments[0];
    staging_spare(&agent_area->mailbox.order,
                  (struct range){start, start + min_u64((uint64_t)arguments[1], ADDRESS_LIMIT)});
    long result = raw_syscall_with(number, arguments);
    staging_spare(&agent_area->mailbox.order, (struct range){0});
    return result;
}

void attachment_tell(enum request_kind kind, struct range range)
{
    range = whole_pages_of(range);
    SCOPED_LOCK;
    if (kind == REQUEST_PIN && notes_pin(range))
        after_note();
    else if (attachment_is_armed())
        request(kind, range);
}

struct keep_answer attachment_hint(enum request_kind kind, struct range range)
{
    struct keep_answer answer = {0};
    /* Not under the lock: until there is a region, nothing frees that in a forked child. */
    if (!agent_area)
        return answer;
    SCOPED_LOCK;
    agent_area->mailbox.request.keep = answer;
    request(kind, range);
    return agent_area->mailbox.request.keep;
}

long attachment_delegate(agent_task *task, const void *argument)
{
    SCOPED_LOCK;
    return agent_area && own_pid == raw_syscall(SYS_getpid) ? run_on_agent(task, argument) : 0;
}

static int listen_for_agent(struct ticket *name)
{
    *name = (struct ticket){0};
    raw_syscall(SYS_getrandom, &name->socket_name, sizeof name->socket_name);
    struct sockaddr_un address;
    socklen_t length = ticket_address(name, &address);
    return message_listen(&address, length, SOCK_NONBLOCK);
}

long attachment_call_alone(long number, const long arguments[6], long refusal)
{
    SCOPED_LOCK;
    struct ticket name;
    int listener = listen_for_agent(&name);
    long result = refusal;
    if (own_pid == raw_syscall(SYS_getpid) && agent_probe_threads(1) == 0) {
        /* Meanwhile the pager watches the process through this thread. */
        request(REQUEST_NEW_AGENT, (struct range){(uint64_t)raw_syscall(SYS_gettid), 0});
        if (run_on_agent(agent_leave, &name) == 0) {
            agent_await_end_of(agent_thread());
            result = raw_syscall_with(number, arguments);
            if (agent_restart(listener) < 0)
                membership_stop("farpage's thread cannot be started again in a new namespace");
        }
        request(REQUEST_NEW_AGENT, (struct range){(uint64_t)agent_thread(), 0});
    }
    raw_syscall(SYS_close, listener);
    return result;
}

bool attachment_begin_plain_fork(void)
{
    SCOPED_LOCK;
    bool plain = !agent_area || given_up;
    plain_forks += plain;
    return plain;
}

void attachment_await_thaw(void)
{
    lock_assert_taken(&lock);
    while (agent_area->mailbox.frozen)
        raw_syscall(SYS_futex, &agent_area->mailbox.frozen, FUTEX_WAIT, true, NULL);
}

/* Its descriptors and its network are still good. */
static long warn_from_agent(const void *cause)
{
    warn_of_refusal(cause);
    return 0;
}

void attachment_give_up(const char *cause)
{
    lock_assert_taken(&lock);
    if (given_up)
        return;
    run_on_agent(warn_from_agent, cause);
    request(REQUEST_GIVE_UP, ALL_ADDRESSES);
    given_up = true;
}

bool attachment_has_given_up(void)
{
    return given_up;
}

void attachment_inherit_nothing(void)
{
    own_pid = (pid_t)raw_syscall(SYS_getpid);
    plain_forks = 0;
    remaps_under_way = 0;
    refused |= agent_area != NULL;
    if (agent_area)
        notes_clear();
    agent_area = NULL;
    agent_disown(); /* Even a failed attempt leaves an agent area, which is not inherited. */
}

void attachment_end_plain_fork(bool in_child)
{
    if (in_child) {
        /* A thread that does not exist here was in the middle of changing the notes. */
        if (lock_reset(&lock))
            notes_clear();
        attachment_inherit_nothing();
        return;
    }
    SCOPED_LOCK;
    plain_forks--;
    attach_if_due();
}

void attachment_inherit(int connection)
{
    lock_assert_taken(&lock);
    own_pid = (pid_t)raw_syscall(SYS_getpid);
    next_doorbell = 0;
    remaps_under_way = 0;
    struct agent_area *mapped;
    struct error error;
    if (agent_start(membership_join(), connection, &mapped, &error) == 0) {
        if (on_attach)
            on_attach();
        return;
    }
    if (!notes_extent().handed_over) {
        attachment_inherit_nothing();
        warn_of_refusal(error.text);
        return;
    }
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "a forked child cannot be given its memory: ", error.text);
    membership_stop(text);
}
