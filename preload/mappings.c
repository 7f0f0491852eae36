/* Hooks on the calls that make and change mappings. */

#include "mappings.h"

#include "attach/attachment.h"
#include "contract/kernel_abi.h"
#include "contract/raw.h"
#include "exit_sample.h"
#include "heap.h"
#include "libc/next.h"
#include "system_calls.h"

#include <errno.h>
#include <stdarg.h>

_Atomic uintptr_t covered_break;

static struct range span(uintptr_t address, size_t length)
{
    return (struct range){address, address + min_u64(length, ADDRESS_LIMIT)};
}

static bool is_pageable(int protection, int flags)
{
    return (flags & MAP_ANONYMOUS) && (flags & MAP_TYPE) == MAP_PRIVATE &&
           !(protection & PROT_EXEC) &&
           !(flags & (MAP_STACK | MAP_GROWSDOWN | MAP_HUGETLB | MAP_LOCKED));
}

static void before_event(void)
{
    const struct mailbox *mailbox = attachment_mailbox();
    if (mailbox && mailbox->starving)
        attachment_tell(REQUEST_SETTLE, (struct range){0});
}

/* Makes the call, by the kernel or by the next library's function. Returns -errno. */
typedef long memory_call(long number, const long a[6]);

bool before_unmap(struct range range)
{
    heap_forget_arenas(range);
    return attachment_forget(range);
}

/*
 * An inline call may have discarded a page whose marker is being set or read just now. Undoing
 * that before the pager and the agent are done would leave no trace of it.
 */
static void before_undoing_discard(void)
{
    if (attachment_is_armed())
        attachment_tell(REQUEST_SETTLE, (struct range){0});
}

static long call_libc(long number, const long a[6])
{
    void *address = (void *)a[0];
    size_t length = (size_t)a[1];
    switch (number) {
    case SYS_mmap:
        return (long)next()->mmap(address, length, (int)a[2], (int)a[3], (int)a[4], a[5]);
    case SYS_munmap:
        return next()->munmap(address, length);
    case SYS_mremap:
        return (long)next()->mremap(address, length, (size_t)a[2], (int)a[3], (void *)a[4]);
    case SYS_mprotect:
        return next()->mprotect(address, length, (int)a[2]);
    case SYS_pkey_mprotect:
        return next()->pkey_mprotect(address, length, (int)a[2], (int)a[3]);
    case SYS_madvise:
        return next()->madvise(address, length, (int)a[2]);
    default:
        return (long)next()->shmat((int)a[0], (void *)a[1], (int)a[2]);
    }
}

static long call_next(long number, const long a[6])
{
    long result = call_libc(number, a);
    return result == -1 ? -errno : result;
}

static long map(memory_call *call, long a[6])
{
    size_t length = (size_t)a[1];
    int protection = (int)a[2];
    int flags = (int)a[3];
    if (flags & MAP_FIXED)
        before_unmap(span((uintptr_t)a[0], length));
    if (!is_pageable(protection, flags)) {
        long result = call(SYS_mmap, a);
        if (result >= 0 && ((protection & PROT_WRITE) || (flags & MAP_ANONYMOUS)))
            exit_sample_note_mapping(length);
        return result;
    }
    /* Without MAP_NORESERVE the kernel refuses whatever looks larger than its own memory. */
    a[3] = (flags | MAP_NORESERVE) & ~MAP_POPULATE;
    long result = call(SYS_mmap, a);
    if (result < 0)
        return result;
    uintptr_t address = (uintptr_t)result;
    attachment_cover(span(address, length), protection & PROT_WRITE ? address + length : address);
    if ((flags & MAP_POPULATE) && !attachment_is_armed())
        raw_syscall(SYS_madvise, address, length,
                    protection & PROT_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    return result;
}

static long unmap(memory_call *call, const long a[6])
{
    before_event();
    if ((uintptr_t)a[0] % PAGE_BYTES == 0)
        before_unmap(span((uintptr_t)a[0], (size_t)a[1]));
    return call(SYS_munmap, a);
}

/* Its request also waits until the pager has heard of every change before this one. */
static long remap(memory_call *call, const long a[6])
{
    struct range range = span((uintptr_t)a[0], (size_t)a[1]);
    if (a[3] & MREMAP_FIXED)
        before_unmap(span((uintptr_t)a[4], (size_t)a[2]));
    bool was_noted = before_unmap(range);
    attachment_begin_remap();
    long result = call(SYS_mremap, a);
    attachment_end_remap();
    if (result >= 0)
        range = span((uintptr_t)result, (size_t)a[2]);
    if (was_noted)
        attachment_cover(range, range.end);
    else if (result >= 0 && attachment_is_armed())
        attachment_tell(REQUEST_REMAPPED, range);
    return result;
}

static long protect(memory_call *call, long number, const long a[6])
{
    int protection = (int)a[2];
    if (attachment_is_armed() &&
        (number == SYS_pkey_mprotect || protection != (PROT_READ | PROT_WRITE)))
        /* As in libc, a key of -1 needs no kernel that knows of keys. */
        return attachment_protect(call == call_next && a[3] == -1 ? SYS_mprotect : number, a);
    long result = call(number, a);
    if (result == 0 && (protection & PROT_WRITE) && !attachment_is_armed())
        attachment_note_writable(span((uintptr_t)a[0], (size_t)a[1]));
    return result;
}

void after_madvise(uintptr_t address, size_t length, int advice)
{
    if (!attachment_is_armed())
        return;
    /* Pages that linger after MADV_FREE would take memory that the pager knows nothing of. */
    if (advice == MADV_FREE)
        raw_syscall(SYS_madvise, address, length, MADV_DONTNEED);
    else if (advice == MADV_HUGEPAGE)
        attachment_tell(REQUEST_REFENCE, span(address, length));
    else if (advice == MADV_DONTFORK || advice == MADV_DOFORK)
        attachment_tell(advice == MADV_DONTFORK ? REQUEST_DONTFORK : REQUEST_DOFORK,
                        span(address, length));
}

static long advise(memory_call *call, const long a[6])
{
    int advice = (int)a[2];
    before_event();
    /* A guard discards what it covers, without an event. The empty call asks if guards exist. */
    if (advice == MADV_GUARD_INSTALL && attachment_is_armed() &&
        raw_syscall(SYS_madvise, a[0], 0, advice) == 0)
        raw_syscall(SYS_madvise, a[0], a[1], MADV_DONTNEED);
    if (advice == MADV_GUARD_REMOVE)
        before_undoing_discard();
    long result = call(SYS_madvise, a);
    /*
     * ENOMEM says that the range has holes, and the rest has taken the advice. A second discard
     * could hit what another thread has mapped in a hole since.
     */
    if (result == 0 || (result == -ENOMEM && advice != MADV_FREE))
        after_madvise((uintptr_t)a[0], (size_t)a[1], advice);
    return result;
}

/* SHM_REMAP raises no event. */
static long attach_segment(memory_call *call, const long a[6])
{
    long result = call(SYS_shmat, a);
    struct shmid_ds status = {0};
    if (result < 0 || raw_syscall(SYS_shmctl, a[0], IPC_STAT, &status) != 0)
        return result;
    exit_sample_note_mapping(status.shm_segsz);
    if (a[2] & SHM_REMAP) {
        before_unmap(span((uintptr_t)result, status.shm_segsz));
        attachment_tell(REQUEST_REMAPPED, span((uintptr_t)result, status.shm_segsz));
    }
    return result;
}

void after_brk(uintptr_t end)
{
    uintptr_t start = page_ceil(next()->first_break);
    uintptr_t before = covered_break;
    if (page_ceil(end) < page_ceil(before))
        before_unmap((struct range){page_ceil(end), before});
    /* From the start, since another thread may have shrunk and regrown it unseen. */
    else if (page_ceil(end) > page_ceil(before))
        attachment_cover((struct range){start, end}, end);
    covered_break = end;
}

long perform_memory_call(long number, long a[6])
{
    switch (number) {
    case SYS_mmap:
        return map(raw_syscall_with, a);
    case SYS_munmap:
        return unmap(raw_syscall_with, a);
    case SYS_mremap:
        return remap(raw_syscall_with, a);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return protect(raw_syscall_with, number, a);
    case SYS_madvise:
        return advise(raw_syscall_with, a);
    case SYS_shmat:
        return attach_segment(raw_syscall_with, a);
    case SYS_shmdt:
        before_undoing_discard();
        return raw_syscall_with(number, a);
    case SYS_brk: {
        long end = raw_syscall_with(number, a);
        if (end >= 0 && a[0] != 0)
            after_brk((uintptr_t)end);
        return end;
    }
    default:
        return perform_privilege_call(number, a);
    }
}

HOOK void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
    long a[6] = {(long)address, (long)length, protection, flags, file, offset};
    return (void *)hook_result(map(call_next, a));
}

ALSO_AS(mmap64, mmap);

HOOK int munmap(void *address, size_t length)
{
    return (int)hook_result(unmap(call_next, (long[6]){(long)address, (long)length}));
}

HOOK void *mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *to = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    long a[6] = {(long)address, (long)length, (long)new_length, flags, (long)to};
    return (void *)hook_result(remap(call_next, a));
}

HOOK int mprotect(void *address, size_t length, int protection)
{
    long a[6] = {(long)address, (long)length, protection};
    return (int)hook_result(protect(call_next, SYS_mprotect, a));
}

HOOK int pkey_mprotect(void *address, size_t length, int protection, int key)
{
    long a[6] = {(long)address, (long)length, protection, key};
    return (int)hook_result(protect(call_next, SYS_pkey_mprotect, a));
}

HOOK int madvise(void *address, size_t length, int advice)
{
    return (int)hook_result(advise(call_next, (long[6]){(long)address, (long)length, advice}));
}

HOOK void *shmat(int segment, const void *address, int flags)
{
    return (void *)hook_result(attach_segment(call_next, (long[6]){segment, (long)address, flags}));
}

HOOK int shmdt(const void *address)
{
    before_undoing_discard();
    return next()->shmdt(address);
}

HOOK int brk(void *end)
{
    int result = next()->brk(end);
    if (result == 0)
        after_brk((uintptr_t)raw_syscall(SYS_brk, 0));
    return result;
}

static void *after_sbrk(void *result, intptr_t increment)
{
    if (increment != 0 && (intptr_t)result != -1)
        after_brk((uintptr_t)result + (uintptr_t)increment);
    return result;
}

HOOK void *sbrk(intptr_t increment)
{
    return after_sbrk(next()->sbrk(increment), increment);
}

/* tcmalloc calls it by this name, which must not lead back to tcmalloc's own sbrk(). */
HOOK void *__sbrk(intptr_t increment)
{
    return after_sbrk(next()->__sbrk(increment), increment);
}
