#include "attach/syscall_dispatch.h"

#include "attach/attachment.h"
#include "contract/raw.h"
#include "contract/signal_action.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    CODE_USER_DISPATCH = 2
};

#define ALL_BUT_SIGSYS (~(UINT64_C(1) << (SIGSYS - 1)))

/* Under the attachment's lock. */
static uint32_t catching_threads;
static struct signal_action programs_action;

static _Thread_local __attribute__((tls_model("initial-exec"))) struct catching {
    dispatch_filter *filter;
    uint64_t mask; /* What the thread believes its signal mask to be. */
} current;

/* Newer glibc blocks every signal around its clone, and a blocked SIGSYS would kill. */
static long emulate_sigprocmask(const struct caught_syscall *call)
{
    const uint64_t *given = (const uint64_t *)call->arguments[1];
    uint64_t *previous = (uint64_t *)call->arguments[2];
    uint64_t before = current.mask;
    if (given)
        current.mask = call->arguments[0] == SIG_BLOCK     ? before | *given
                       : call->arguments[0] == SIG_UNBLOCK ? before & ~*given
                                                           : *given;
    if (previous)
        *previous = before;
    return 0;
}

static long start_catching(void)
{
    return raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, raw_code_start,
                       (uintptr_t)raw_code_end - (uintptr_t)raw_code_start);
}

static void stop_catching(void)
{
    raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
}

/* The lock's holder may be parked by a collector that waits for this thread to take its signal. */
static long wait_with_signals_open(const struct caught_syscall *call)
{
    struct catching saved = current;
    current.filter = NULL;
    stop_catching();
    uint64_t mask_in_handler = signal_mask_swap(saved.mask);
    long result = raw_syscall_with(call->number, call->arguments);
    signal_mask_swap(mask_in_handler);
    start_catching();
    current = saved;
    return result;
}

/* Another thread's seccomp filter, or a kill(), raised it. */
static void pass_on(int signal, siginfo_t *info, void *context)
{
    if (programs_action.plain == SIG_DFL) {
        signal_action_swap(SIGSYS, &programs_action);
        raw_syscall(SYS_tkill, raw_syscall(SYS_gettid), SIGSYS);
    } else if (programs_action.plain != SIG_IGN) {
        programs_action.informed(signal, info, context);
    }
}

static void on_sigsys(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != CODE_USER_DISPATCH || !current.filter) {
        pass_on(signal, info, context);
        return;
    }
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct caught_syscall call = {
        .number = info->si_syscall,
        .arguments = {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                      registers[REG_R10], registers[REG_R8], registers[REG_R9]},
        .context = context,
    };
    registers[REG_RAX] = call.number == SYS_rt_sigprocmask ? emulate_sigprocmask(&call)
                         : call.number == SYS_futex        ? wait_with_signals_open(&call)
                                                           : current.filter(&call);
}

int dispatch_begin(dispatch_filter *filter)
{
    struct signal_action ours = signal_action_for(on_sigsys, 0);
    current.mask = attachment_lock();
    current.filter = filter;
    if (catching_threads++ == 0)
        programs_action = signal_action_swap(SIGSYS, &ours);
    attachment_unlock(ALL_BUT_SIGSYS);

    long status = start_catching();
    if (status < 0)
        dispatch_end(NULL);
    return (int)status;
}

void dispatch_end(struct caught_syscall *call)
{
    if (!current.filter)
        return;
    stop_catching();
    uint64_t mask_in_handler = attachment_lock();
    current.filter = NULL;
    if (--catching_threads == 0)
        signal_action_swap(SIGSYS, &programs_action);
    if (call)
        memcpy(&call->context->uc_sigmask, &current.mask, sizeof current.mask);
    attachment_unlock(call ? mask_in_handler : current.mask);
}

void dispatch_forget_other_threads(void)
{
    if (catching_threads > 0)
        signal_action_swap(SIGSYS, &programs_action);
    catching_threads = 0;
}
