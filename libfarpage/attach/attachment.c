#include "attach/attachment.h"

#include "attach/core_marks.h"
#include "attach/membership.h"
#include "attach/orders.h"
#include "attach/survey.h"
#include "attach/text.h"
#include "contract/message.h"
#include "contract/raw.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>

#define ATTACH_AT_BYTES (8 * MIB)
enum {
    NOTED_RANGES = 128
};
enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

static _Atomic uint32_t lock;
static struct window *_Atomic window;
static bool refused;
static bool hurried;
static pid_t own_pid; /* Another pid is a vfork child, whose thread would die at its exec. */
static uint32_t next_doorbell;
static uint32_t plain_forks;
static void (*on_attach)(void);

/* Until the process is attached. These may hold too little. */
static struct range storage[3][NOTED_RANGES];
static struct range_set noted = {.items = storage[0], .capacity = NOTED_RANGES};
static struct range_set noted_writable = {.items = storage[1], .capacity = NOTED_RANGES};
static struct range_set noted_pinned = {.items = storage[2], .capacity = NOTED_RANGES};

uint64_t attachment_lock(void)
{
    uint64_t all = UINT64_MAX;
    uint64_t previous = 0;
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &previous, sizeof all);
    uint32_t seen = UNLOCKED;
    if (!atomic_compare_exchange_strong(&lock, &seen, LOCKED))
        while (atomic_exchange(&lock, CONTENDED) != UNLOCKED)
            raw_syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
    return previous;
}

void attachment_unlock(uint64_t signal_mask)
{
    if (atomic_exchange(&lock, UNLOCKED) == CONTENDED)
        raw_syscall(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, NULL, sizeof signal_mask);
}

const struct mailbox *attachment_mailbox(void)
{
    return window ? &window->mailbox : NULL;
}

bool attachment_is_armed(void)
{
    return window && window->mailbox.armed;
}

/* A doorbell rings once, until it is discarded. mlockall() uses them all up. */
static void ring(void)
{
    if (next_doorbell == DOORBELLS) {
        raw_syscall(SYS_munlock, window->doorbells, sizeof window->doorbells);
        raw_syscall(SYS_madvise, window->doorbells, sizeof window->doorbells, MADV_DONTNEED);
        next_doorbell = 0;
    }
    (void)*(volatile uint8_t *)window->doorbells[next_doorbell++];
}

static void call(enum call_kind kind, struct range range, uint64_t writable_end)
{
    struct call *request = &window->mailbox.call;
    request->range = range;
    request->writable_end = writable_end;
    request->kind = kind;
    while (request->kind != CALL_NONE)
        ring();
    if (!request->must_fence)
        return;
    /*
     * The agent would be too late. By then the program may have forked inline, or touched the
     * mapping so that it no longer merges, or moved it so that the fence splits another.
     * Remapped memory may have moved out of the way of the fence that arming ordered.
     */
    if (kind == CALL_COVER || kind == CALL_REMAPPED)
        orders_fence(range);
    else if (kind == CALL_DOFORK) /* A followed fork lifts it. */
        raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_DONTFORK);
    else if (kind == CALL_REFENCE)
        raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_NOHUGEPAGE);
}

static long run_on_agent(agent_task *task, const void *argument)
{
    agent_post_task(task, argument);
    call(CALL_WAKE_AGENT, (struct range){0}, 0);
    return agent_await_task();
}

static void strike_out(struct range range)
{
    range_set_remove(&noted, range);
    range_set_remove(&noted_writable, range);
    range_set_remove(&noted_pinned, range);
}

/* Calls that no hook saw may have put something else in the place of a noted range. */
static long strike_out_unpageable(const void *unused)
{
    (void)unused;
    survey_unpageable(strike_out);
    return 0;
}

static void replay(enum call_kind kind, const struct range_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        call(kind, set->items[i], 0);
}

static void warn_of_refusal(const char *cause)
{
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "'", program_invocation_name,
              "' runs without far memory: ", cause);
    membership_warn(text);
}

static int attach(const struct ticket *ticket, struct error *error)
{
    struct window *mapped;
    int status = agent_start(ticket, -1, &mapped, error);
    if (status < 0)
        return status;
    window = mapped;
    run_on_agent(core_marks_set, mapped);
    run_on_agent(strike_out_unpageable, NULL);
    replay(CALL_COVER, &noted);
    replay(CALL_PIN, &noted_pinned);
    replay(CALL_WRITABLE, &noted_writable);
    if (on_attach)
        on_attach();
    return 0;
}

static void attach_if_due(void)
{
    bool large = noted_writable.bytes >= ATTACH_AT_BYTES || noted.count == NOTED_RANGES ||
                 noted_writable.count == NOTED_RANGES || noted_pinned.count == NOTED_RANGES;
    if (!(large || hurried) || window || refused || plain_forks > 0 ||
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
    while (!window && plain_forks > 0) {
        attachment_unlock(mask);
        raw_syscall(SYS_sched_yield);
        mask = attachment_lock();
    }
    int status = window ? 0 : attach(membership_join(), error);
    attachment_unlock(mask);
    return status;
}

void attachment_listen(void (*listener)(void))
{
    uint64_t mask = attachment_lock();
    on_attach = listener;
    if (window)
        listener();
    attachment_unlock(mask);
}

uint64_t attachment_find_touched(struct range range)
{
    uint64_t mask = attachment_lock();
    call(CALL_FIND_TOUCHED, range, 0);
    uint64_t address = window->mailbox.call.range.start;
    attachment_unlock(mask);
    return address;
}

void attachment_go_unhooked(void)
{
    window->mailbox.unhooked = true;
}

void attachment_disown(void)
{
    lock = UNLOCKED;
    window = NULL;
    next_doorbell = 0;
    agent_disown();
}

void attachment_begin(void)
{
    uint64_t mask = attachment_lock();
    own_pid = (pid_t)raw_syscall(SYS_getpid);
    attachment_unlock(mask);
    /* Not under the lock, so that Ctrl-C works while a slow server is being reached. */
    membership_join();
    mask = attachment_lock();
    attach_if_due();
    attachment_unlock(mask);
}

void attachment_hurry(void)
{
    uint64_t mask = attachment_lock();
    hurried |= own_pid == raw_syscall(SYS_getpid);
    attach_if_due();
    attachment_unlock(mask);
}

static struct range whole_pages(struct range range)
{
    return range_overlap((struct range){page_floor(range.start), page_ceil(range.end)},
                         ALL_ADDRESSES);
}

static void note_within(struct range_set *set, struct range range)
{
    for (struct range part; range_set_next(&noted, &range, &part);)
        range_set_add(set, part);
}

void attachment_cover(struct range range, uint64_t writable_end)
{
    range = whole_pages(range);
    if (range_is_empty(range))
        return;
    uint64_t mask = attachment_lock();
    if (window) {
        call(CALL_COVER, range, writable_end);
    } else {
        range_set_add(&noted, range);
        note_within(&noted_writable, (struct range){range.start, page_ceil(writable_end)});
        attach_if_due();
    }
    attachment_unlock(mask);
}

bool attachment_forget(struct range range)
{
    if (window)
        return false;
    range = whole_pages(range);
    uint64_t mask = attachment_lock();
    bool was_noted = !window && range_set_overlaps(&noted, range_of_pages(range.start, 1));
    strike_out(range);
    attachment_unlock(mask);
    return was_noted;
}

void attachment_tell(enum call_kind kind, struct range range)
{
    range = whole_pages(range);
    uint64_t mask = attachment_lock();
    if (window) {
        call(kind, range, 0);
    } else if (kind == CALL_WRITABLE || kind == CALL_PIN) {
        note_within(kind == CALL_PIN ? &noted_pinned : &noted_writable, range);
        attach_if_due();
    }
    attachment_unlock(mask);
}

struct keep_answer attachment_hint(enum call_kind kind, struct range range)
{
    struct keep_answer answer = {0};
    /* Not under the lock: until there is a region, nothing frees that in a forked child. */
    if (!window)
        return answer;
    uint64_t mask = attachment_lock();
    window->mailbox.call.keep = answer;
    call(kind, range, 0);
    answer = window->mailbox.call.keep;
    attachment_unlock(mask);
    return answer;
}

long attachment_delegate(agent_task *task, const void *argument)
{
    uint64_t mask = attachment_lock();
    long result = window && own_pid == raw_syscall(SYS_getpid) ? run_on_agent(task, argument) : 0;
    attachment_unlock(mask);
    return result;
}

struct thread_exit {
    int status;
    bool presumed_last;
};

static long exit_if_last(const void *argument)
{
    const struct thread_exit *thread = argument;
    uint64_t live = survey_threads().live_threads;
    return live == 2 || (live == 0 && thread->presumed_last)
               ? raw_syscall(SYS_exit_group, thread->status)
               : 0;
}

void attachment_before_thread_exit(int status, bool presumed_last)
{
    attachment_delegate(exit_if_last, &(struct thread_exit){status, presumed_last});
}

bool attachment_begin_plain_fork(void)
{
    uint64_t mask = attachment_lock();
    bool plain = !window;
    plain_forks += plain;
    attachment_unlock(mask);
    return plain;
}

void attachment_end_plain_fork(bool in_child)
{
    if (in_child) {
        /* A thread that does not exist here was in the middle of changing the notes. */
        if (atomic_exchange(&lock, UNLOCKED) != UNLOCKED) {
            range_set_clear(&noted);
            range_set_clear(&noted_writable);
            range_set_clear(&noted_pinned);
        }
        own_pid = (pid_t)raw_syscall(SYS_getpid);
        plain_forks = 0;
        agent_disown(); /* A failed attempt to attach leaves a window, which is not inherited. */
        return;
    }
    uint64_t mask = attachment_lock();
    plain_forks--;
    attach_if_due();
    attachment_unlock(mask);
}

void attachment_inherit(int connection)
{
    own_pid = (pid_t)raw_syscall(SYS_getpid);
    next_doorbell = 0;
    struct window *mapped;
    struct error error;
    if (agent_start(membership_join(), connection, &mapped, &error) == 0) {
        run_on_agent(core_marks_set, mapped);
        if (on_attach)
            on_attach();
        return;
    }
    char text[MESSAGE_TEXT_BYTES];
    text_join(text, sizeof text, "a forked child cannot be given its memory: ", error.text);
    membership_stop(text);
}
