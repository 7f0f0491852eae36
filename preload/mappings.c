/* Hooks on the calls that make and change mappings. */

#include "mappings.h"

#include "attach/attachment.h"
#include "contract/kernel_abi.h"
#include "contract/raw.h"
#include "exit_sample.h"
#include "heap.h"
#include "libc/next.h"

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

bool before_unmap(struct range range)
{
    heap_forget_arenas(range);
    return attachment_forget(range);
}

/*
 * An inline call may have discarded a page whose marker is being set or read just now. Undoing
 * that before the pager and the agent are done would leave no trace of it.
 */
void before_undoing_discard(void)
{
    if (attachment_is_armed())
        attachment_tell(REQUEST_SETTLE, (struct range){0});
}

int before_mmap(uintptr_t address, size_t length, int protection, int flags)
{
    if (flags & MAP_FIXED)
        before_unmap(span(address, length));
    /* Without MAP_NORESERVE the kernel refuses whatever looks larger than its own memory. */
    return is_pageable(protection, flags) ? (flags | MAP_NORESERVE) & ~MAP_POPULATE : flags;
}

void after_mmap(uintptr_t address, size_t length, int protection, int flags)
{
    if (!is_pageable(protection, flags)) {
        if ((protection & PROT_WRITE) || (flags & MAP_ANONYMOUS))
            exit_sample_note_mapping(length);
        return;
    }
    attachment_cover(span(address, length), protection & PROT_WRITE ? address + length : address);
    if ((flags & MAP_POPULATE) && !attachment_is_armed())
        raw_syscall(SYS_madvise, address, length,
                    protection & PROT_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

void before_munmap(uintptr_t address, size_t length)
{
    before_event();
    if (address % PAGE_BYTES == 0)
        before_unmap(span(address, length));
}

bool before_mremap(uintptr_t address, size_t length, size_t new_length, int flags, uintptr_t to)
{
    if (flags & MREMAP_FIXED)
        before_unmap(span(to, new_length));
    bool was_noted = before_unmap(span(address, length));
    attachment_begin_remap();
    return was_noted;
}

/* The call also waits until the pager has heard of every change before this one. */
void after_mremap(uintptr_t address, size_t length, bool succeeded, bool was_noted)
{
    attachment_end_remap();
    if (was_noted)
        attachment_cover(span(address, length), address + length);
    else if (succeeded && attachment_is_armed())
        attachment_tell(REQUEST_REMAPPED, span(address, length));
}

bool protection_may_strand(long number, int protection)
{
    return attachment_is_armed() &&
           (number == SYS_pkey_mprotect || protection != (PROT_READ | PROT_WRITE));
}

void after_mprotect(uintptr_t address, size_t length, int protection)
{
    if ((protection & PROT_WRITE) && !attachment_is_armed())
        attachment_note_writable(span(address, length));
}

void before_madvise(uintptr_t address, size_t length, int advice)
{
    before_event();
    /* A guard discards what it covers, without an event. The empty call asks if guards exist. */
    if (advice == MADV_GUARD_INSTALL && attachment_is_armed() &&
        raw_syscall(SYS_madvise, address, 0, advice) == 0)
        raw_syscall(SYS_madvise, address, length, MADV_DONTNEED);
    if (advice == MADV_GUARD_REMOVE)
        before_undoing_discard();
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

void after_madvise_with_holes(uintptr_t address, size_t length, int advice)
{
    /* A second discard could hit what another thread has mapped in a hole since. */
    if (advice != MADV_FREE)
        after_madvise(address, length, advice);
}

/* SHM_REMAP raises no event. */
void after_shmat(int segment, uintptr_t address, int flags)
{
    struct shmid_ds status = {0};
    if (raw_syscall(SYS_shmctl, segment, IPC_STAT, &status) != 0)
        return;
    exit_sample_note_mapping(status.shm_segsz);
    if (!(flags & SHM_REMAP))
        return;
    before_unmap(span(address, status.shm_segsz));
    attachment_tell(REQUEST_REMAPPED, span(address, status.shm_segsz));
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

HOOK void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
    void *result =
        next()->mmap(address, length, protection,
                     before_mmap((uintptr_t)address, length, protection, flags), file, offset);
    if (result != MAP_FAILED)
        after_mmap((uintptr_t)result, length, protection, flags);
    return result;
}

HOOK void *mmap64(void *address, size_t length, int protection, int flags, int file, off_t offset)
    __attribute__((alias("mmap")));

HOOK int munmap(void *address, size_t length)
{
    before_munmap((uintptr_t)address, length);
    return next()->munmap(address, length);
}

HOOK void *mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *to = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    bool was_noted = before_mremap((uintptr_t)address, length, new_length, flags, (uintptr_t)to);
    void *result = next()->mremap(address, length, new_length, flags, to);
    if (result != MAP_FAILED)
        after_mremap((uintptr_t)result, new_length, true, was_noted);
    else
        after_mremap((uintptr_t)address, length, false, was_noted);
    return result;
}

HOOK int mprotect(void *address, size_t length, int protection)
{
    if (protection_may_strand(SYS_mprotect, protection))
        return (int)hook_result(
            attachment_protect(SYS_mprotect, (long[6]){(long)address, (long)length, protection}));
    int result = next()->mprotect(address, length, protection);
    if (result == 0)
        after_mprotect((uintptr_t)address, length, protection);
    return result;
}

HOOK int pkey_mprotect(void *address, size_t length, int protection, int key)
{
    if (protection_may_strand(SYS_pkey_mprotect, protection))
        return (int)hook_result(
            attachment_protect(key == -1 ? SYS_mprotect : SYS_pkey_mprotect,
                               (long[6]){(long)address, (long)length, protection, key}));
    int result = next()->pkey_mprotect(address, length, protection, key);
    if (result == 0)
        after_mprotect((uintptr_t)address, length, protection);
    return result;
}

HOOK int madvise(void *address, size_t length, int advice)
{
    before_madvise((uintptr_t)address, length, advice);
    int result = next()->madvise(address, length, advice);
    if (result == 0)
        after_madvise((uintptr_t)address, length, advice);
    else if (errno == ENOMEM)
        after_madvise_with_holes((uintptr_t)address, length, advice);
    return result;
}

HOOK void *shmat(int segment, const void *address, int flags)
{
    void *result = next()->shmat(segment, address, flags);
    if (result != MAP_FAILED)
        after_shmat(segment, (uintptr_t)result, flags);
    return result;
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
