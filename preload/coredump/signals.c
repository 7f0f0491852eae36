/*
 * Where cores go to a crash handler, nothing can be added to them afterwards, so the shim must run
 * before the kernel dumps. It stands in for the actions that lead to a dump, and steps aside
 * whenever the program reads or sets one.
 */

#include "../libc/next.h"
#include "attach/attachment.h"
#include "contract/signal_action.h"
#include "crash.h"
#include "limit.h"
#include "signal_stack.h"

#include <dlfcn.h>
#include <link.h>

enum {
    RAISE_FRAME_WORDS = 16
};

/* Not SIGSYS: a seccomp filter that raises it would refuse the calls that write a core. */
#define BIT(signal) (UINT32_C(1) << (signal))
#define DUMPING_SIGNALS                                                                     \
    (BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | \
     BIT(SIGSEGV) | BIT(SIGXCPU) | BIT(SIGXFSZ))

/* Under the attachment's lock. A vfork child shares these, but has actions of its own. */
static _Atomic long owner;
static struct signal_action programs[SIGSYS];

static void on_signal(int signal, siginfo_t *info, void *context);

static bool dumps(int signal)
{
    return signal > 0 && signal < SIGSYS && (DUMPING_SIGNALS & BIT(signal));
}

static bool is_owner(void)
{
    return owner == raw_syscall(SYS_getpid);
}

/* Other handlers are left alone: they cannot reach the default action but through a hook. */
static void stand_in(int signal)
{
    struct signal_action action = signal_action_swap(signal, NULL);
    bool lapses = action.plain != SIG_IGN && (signal == SIGABRT || (action.flags & SA_RESETHAND));
    if (action.informed == on_signal || !(action.plain == SIG_DFL || lapses) || !is_owner())
        return;
    programs[signal] = action;
    if (action.plain == SIG_DFL) {
        struct sigaction ours = {.sa_sigaction = on_signal,
                                 .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
        struct sigaction displaced;
        sigfillset(&ours.sa_mask);
        next()->sigaction(signal, &ours, &displaced);
        /* A thread that has yet to see `owner` has just set one. */
        if (displaced.sa_handler != SIG_DFL)
            next()->sigaction(signal, &displaced, NULL);
    } else {
        action.informed = on_signal;
        action.flags = (action.flags | SA_SIGINFO) & ~(unsigned long)SA_RESETHAND;
        signal_action_swap(signal, &action);
    }
}

static void step_aside(int signal)
{
    if (signal_action_swap(signal, NULL).informed == on_signal)
        signal_action_swap(signal, &programs[signal]);
}

/* When the handler returns, abort() restores the default action where no hook sees it. */
static bool was_raised_by_abort(const siginfo_t *info, const ucontext_t *context)
{
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    if (info->si_code != SI_TKILL || context->uc_mcontext.gregs[REG_RDI] != owner ||
        context->uc_mcontext.gregs[REG_RDX] != SIGABRT ||
        !dladdr1((void *)abort, &place, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    const uintptr_t *stack = (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
    for (size_t i = 0; i < RAISE_FRAME_WORDS; i++)
        if (stack[i] - (uintptr_t)abort - 1 < symbol->st_size)
            return true;
    return false;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    uint64_t mask = attachment_lock();
    struct signal_action action = programs[signal];
    if (action.plain != SIG_DFL && (action.flags & SA_RESETHAND)) {
        struct signal_action lapsed = action;
        lapsed.plain = SIG_DFL;
        signal_action_swap(signal, &lapsed);
        stand_in(signal);
    }
    attachment_unlock(mask);

    if (action.plain != SIG_DFL) {
        action.informed(signal, info, context);
        if (signal != SIGABRT || !was_raised_by_abort(info, context))
            return;
    }
    /* A namespace's first process ignores what it is sent, unless it has a handler. */
    if (raw_syscall(SYS_getpid) != 1 || info->si_code > 0)
        crash_die(info, context, is_owner() && attachment_is_armed());
}

static void begin_standing_in(void)
{
    bool is_child = owner != 0;
    if (!crash_goes_to_handler())
        return;
    owner = raw_syscall(SYS_getpid);
    core_limit_begin();
    if (is_child)
        return;
    signal_stack_lend();
    for (int signal = 1; signal < SIGSYS; signal++)
        if (dumps(signal))
            stand_in(signal);
}

__attribute__((constructor)) static void start(void)
{
    attachment_listen(begin_standing_in);
}

static bool concerns_us(int signal)
{
    return owner != 0 && dumps(signal);
}

static uint64_t before_change(int signal)
{
    uint64_t mask = attachment_lock();
    step_aside(signal);
    return mask;
}

static void after_change(int signal, uint64_t mask)
{
    stand_in(signal);
    attachment_unlock(mask);
}

HOOK int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (!concerns_us(signal))
        return next()->sigaction(signal, action, old);
    uint64_t mask = before_change(signal);
    int result = next()->sigaction(signal, action, old);
    after_change(signal, mask);
    return result;
}

static sighandler_t change_with(sighandler_t (*real)(int, sighandler_t), int signal,
                                sighandler_t handler)
{
    if (!concerns_us(signal))
        return real(signal, handler);
    uint64_t mask = before_change(signal);
    sighandler_t old = real(signal, handler);
    after_change(signal, mask);
    return old;
}

HOOK sighandler_t signal(int number, sighandler_t handler)
{
    return change_with(next()->signal, number, handler);
}

HOOK sighandler_t sysv_signal(int signal, sighandler_t handler)
{
    return change_with(next()->sysv_signal, signal, handler);
}

/* It reads and changes the signal mask, so it cannot run under the lock. */
HOOK sighandler_t sigset(int signal, sighandler_t handler)
{
    if (concerns_us(signal))
        attachment_unlock(before_change(signal));
    sighandler_t old = next()->sigset(signal, handler);
    if (concerns_us(signal))
        after_change(signal, attachment_lock());
    return old;
}

HOOK __typeof__(signal) bsd_signal __THROW __attribute__((alias("signal")));
HOOK __typeof__(signal) ssignal __attribute__((alias("signal")));
HOOK __typeof__(signal) __sysv_signal __attribute__((alias("sysv_signal")));
