/* The hook on syscall(), by which allocators and runtimes make the calls that others hook. */

#include "attach/attachment.h"
#include "attach/fork.h"
#include "contract/raw.h"
#include "libc/next.h"
#include "mappings.h"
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

static long perform_memory_call(long number, long a[6])
{
    uintptr_t address = (uintptr_t)a[0];
    size_t length = (size_t)a[1];
    int flags = (int)a[3];
    bool was_noted = false;
    if ((number == SYS_mprotect || number == SYS_pkey_mprotect) &&
        protection_may_strand(number, (int)a[2]))
        return attachment_protect(number, a);
    if (number == SYS_mmap)
        a[3] = before_mmap(address, length, (int)a[2], flags);
    else if (number == SYS_munmap)
        before_munmap(address, length);
    else if (number == SYS_mremap)
        was_noted = before_mremap(address, length, (size_t)a[2], flags, (uintptr_t)a[4]);
    else if (number == SYS_madvise)
        before_madvise(address, length, (int)a[2]);
    else if (number == SYS_shmdt)
        before_undoing_discard();

    long result = raw_syscall_with(number, a);
    if (number == SYS_madvise && result == -ENOMEM)
        after_madvise_with_holes(address, length, (int)a[2]);
    if (number == SYS_mremap && result < 0)
        after_mremap(address, length, false, was_noted);
    if (result < 0)
        return result;
    if (number == SYS_mmap)
        after_mmap((uintptr_t)result, length, (int)a[2], flags);
    else if (number == SYS_mremap)
        after_mremap((uintptr_t)result, (size_t)a[2], true, was_noted);
    else if (number == SYS_mprotect || number == SYS_pkey_mprotect)
        after_mprotect(address, length, (int)a[2]);
    else if (number == SYS_madvise)
        after_madvise(address, length, (int)a[2]);
    else if (number == SYS_shmat)
        after_shmat((int)a[0], (uintptr_t)result, (int)a[2]);
    else if (number == SYS_brk && address != 0)
        after_brk((uintptr_t)result);
    return result;
}

static long perform_transfer(long number, const long a[6])
{
    bool is_one_part = number == SYS_read || number == SYS_write || number == SYS_pread64 ||
                       number == SYS_pwrite64;
    bool has_offset =
        number != SYS_read && number != SYS_write && number != SYS_readv && number != SYS_writev;
    struct iovec part = {(void *)a[1], (size_t)a[2]};
    struct transfer transfer = {
        .file = (int)a[0],
        .writes = number == SYS_write || number == SYS_pwrite64 || number == SYS_writev ||
                  number == SYS_pwritev || number == SYS_pwritev2,
        .parts = is_one_part ? &part : (const struct iovec *)a[1],
        .count = is_one_part ? 1 : (int)a[2],
        .offset = has_offset ? a[3] : -1,
    };
    return proc_mem_finish(transfer, raw_syscall_with(number, a));
}

static long route(long number, long a[6])
{
    long result;
    switch (number) {
    case SYS_futex:
        return perform_futex(a);
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
    case SYS_shmat:
    case SYS_shmdt:
    case SYS_brk:
        return perform_memory_call(number, a);
    case SYS_set_mempolicy:
        result = raw_syscall_with(number, a);
        attachment_note_policy_change();
        return result;
    case SYS_exit:
        attachment_before_thread_exit((int)a[0], __libc_single_threaded);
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
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_readv:
    case SYS_writev:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_preadv2:
    case SYS_pwritev2:
        return perform_transfer(number, a);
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
        return perform_privilege_call(number, a);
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
