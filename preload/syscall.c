/* The hook on syscall(), by which allocators and runtimes make the calls that others hook. */

#include "attach/attachment.h"
#include "attach/fork.h"
#include "contract/raw.h"
#include "libc/next.h"
#include "proc_mem.h"
#include "system_calls.h"

#include <linux/futex.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/single_threaded.h>

enum {
    FUTEX_TRIES = 64
};

static bool bring_back(long address)
{
    return raw_syscall(SYS_madvise, page_floor((uint64_t)address), PAGE_BYTES,
                       MADV_POPULATE_WRITE) == 0;
}

/* Some operations fail on an absent page where others would fault. */
static long perform_futex(const long a[6])
{
    long operation = a[1] & FUTEX_CMD_MASK;
    bool has_second = operation == FUTEX_WAKE_OP || operation == FUTEX_WAIT_REQUEUE_PI ||
                      operation == FUTEX_CMP_REQUEUE_PI;
    long result = raw_syscall_with(SYS_futex, a);
    for (int tries = 0; result == -EFAULT && tries < FUTEX_TRIES && attachment_is_armed() &&
                        bring_back(a[0]) && (!has_second || bring_back(a[4]));
         tries++)
        result = raw_syscall_with(SYS_futex, a);
    return result;
}

static long perform_transfer(long number, const long a[6], bool writes, bool has_parts,
                             off_t offset)
{
    struct iovec whole = {(void *)a[1], (size_t)a[2]};
    struct transfer transfer = {(int)a[0], writes, has_parts ? (const struct iovec *)a[1] : &whole,
                                has_parts ? (int)a[2] : 1, offset};
    return proc_mem_finish(transfer, raw_syscall_with(number, a));
}

static long route(long number, long a[6])
{
    long result;
    switch (number) {
    case SYS_futex:
        return perform_futex(a);
    case SYS_set_mempolicy:
        result = raw_syscall_with(number, a);
        attachment_note_policy_change();
        return result;
    case SYS_exit:
        attachment_delegate(agent_exit_if_last,
                            &(struct thread_exit){(int)a[0], __libc_single_threaded});
        return raw_syscall_with(number, a);
    case SYS_execve:
    case SYS_execveat:
        return exec_by_system_call(number, a);
    case SYS_open:
        return after_open(raw_syscall_with(number, a), (const char *)a[0], (int)a[1]);
    case SYS_openat:
        return after_open(raw_syscall_with(number, a), (const char *)a[1], (int)a[2]);
    case SYS_openat2:
        result = raw_syscall_with(number, a);
        return after_open(result, (const char *)a[1],
                          result < 0 ? 0 : (int)((const struct open_how *)a[2])->flags);
    case SYS_read:
    case SYS_write:
        return perform_transfer(number, a, number == SYS_write, false, -1);
    case SYS_pread64:
    case SYS_pwrite64:
        return perform_transfer(number, a, number == SYS_pwrite64, false, a[3]);
    case SYS_readv:
    case SYS_writev:
        return perform_transfer(number, a, number == SYS_writev, true, -1);
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_preadv2:
    case SYS_pwritev2:
        return perform_transfer(number, a, number == SYS_pwritev || number == SYS_pwritev2, true,
                                a[3]);
    case SYS_unshare:
    case SYS_setns:
        return namespaces_enter(number, a[0], a[1]);
    default:
        if (fork_is_requested(number, a)) {
            fork_begin();
            result = fork_by_system_call(number, a);
            fork_end(result == 0);
            return result;
        }
        return perform_memory_call(number, a);
    }
}

HOOK long syscall(long number, ...)
{
    long arguments[6];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = va_arg(rest, long);
    va_end(rest);

    return hook_result(route(number, arguments));
}
