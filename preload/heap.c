/*
 * Hooks on the malloc family. The program keeps its own allocator. glibc's takes memory from the
 * kernel by calls that no hook sees, so each block's header is read to learn where it lies.
 */

#include "heap.h"

#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "attach/syscall_dispatch.h"
#include "contract/raw.h"
#include "libc/next.h"
#include "malloc_tuning.h"
#include "mappings.h"

#include <string.h>

/* glibc's layout, unchanged since long before 2.34. */
struct chunk {
    size_t offset; /* In its own mapping, if it has one. */
    size_t size_and_flags;
};
enum {
    HAS_OWN_MAPPING = 2,
    IN_OTHER_ARENA = 4,
    CHUNK_FLAGS = 7
};
#define ARENA_HEAP_BYTES (64 * MIB)
extern void *__curbrk;

/* Smaller requests fail only when memory is really short. */
#define REFUSABLE_BYTES (64 * MIB)
#define SMALLEST_ARENA_STEP (256 * KIB)
enum {
    KNOWN_HEAPS = 4096
};

/* How far each arena heap is covered. Forgotten whenever one of them may have been unmapped. */
static _Atomic uintptr_t covered_ends[KNOWN_HEAPS];
static _Atomic uint32_t unmaps_seen;

static struct chunk *chunk_of(void *block)
{
    return (struct chunk *)((uintptr_t)block - sizeof(struct chunk));
}

static size_t size_of(const struct chunk *chunk)
{
    return chunk->size_and_flags & ~(size_t)CHUNK_FLAGS;
}

static struct range mapping_of(const struct chunk *chunk)
{
    return (struct range){(uintptr_t)chunk - chunk->offset, (uintptr_t)chunk + size_of(chunk)};
}

static void follow_break(void)
{
    uintptr_t end = (uintptr_t)__curbrk;
    if (__builtin_expect(end == covered_break || end == 0, 1))
        return;
    after_brk(end);
    tuning_note_heap(end - next()->first_break);
}

void heap_forget_arenas(struct range range)
{
    uint64_t first = range.start / ARENA_HEAP_BYTES;
    for (uint64_t i = first; i < first + KNOWN_HEAPS && i * ARENA_HEAP_BYTES < range.end; i++)
        if (covered_ends[i % KNOWN_HEAPS])
            covered_ends[i % KNOWN_HEAPS] = 0;
}

static void follow_arena(const struct chunk *chunk)
{
    const struct mailbox *mailbox = attachment_mailbox();
    uint32_t unmaps = mailbox ? mailbox->large_unmaps : 0;
    if (unmaps != unmaps_seen) {
        for (size_t i = 0; i < KNOWN_HEAPS; i++)
            atomic_store_explicit(&covered_ends[i], 0, memory_order_relaxed);
        unmaps_seen = unmaps;
    }

    uintptr_t start = (uintptr_t)chunk & ~(ARENA_HEAP_BYTES - 1);
    struct range heap = {start, start + ARENA_HEAP_BYTES};
    uintptr_t end = (uintptr_t)chunk + size_of(chunk);
    _Atomic uintptr_t *covered = &covered_ends[start / ARENA_HEAP_BYTES % KNOWN_HEAPS];
    if (*covered >= end && *covered <= heap.end)
        return;
    end = min_u64(end + max_u64((end - start) / 8, SMALLEST_ARENA_STEP), heap.end);
    attachment_cover(heap, end);
    *covered = attachment_is_armed() ? heap.end : end;
}

/* glibc's advice went with the mapping that it was given for. */
static void cover_replacement(struct range mapping)
{
    attachment_cover(mapping, mapping.end);
    if (!tuning_wants_huge_pages() || range_bytes(mapping) < HUGE_PAGE_BYTES ||
        attachment_is_armed())
        return;
    raw_syscall(SYS_madvise, mapping.start, range_bytes(mapping), MADV_HUGEPAGE);
    after_madvise(mapping.start, range_bytes(mapping), MADV_HUGEPAGE);
}

/* A call that fails at a limit leaves the old mapping. One that fails later has removed it. */
static void check_replacement(struct range mapping, long result)
{
    if (result < 0 && raw_syscall(SYS_msync, mapping.start, range_bytes(mapping), MS_ASYNC) < 0)
        membership_stop("the kernel ran out of memory or mappings, and lost a block that malloc "
                        "had just returned: check vm.max_map_count");
}

/*
 * Replaces glibc's new mapping with one that is not accounted, or a fork would be refused once
 * neighbouring ones had merged to more than the machine's memory. `used` bytes are carried over.
 * Where a limit forbids that, glibc's own is paged.
 */
static void take_own_mapping(struct chunk *chunk, size_t used)
{
    struct range mapping = mapping_of(chunk);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    size_t bytes = range_bytes(mapping);
    if (used == 0) {
        struct chunk header = *chunk;
        check_replacement(mapping, raw_syscall(SYS_mmap, mapping.start, bytes,
                                               PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1));
        cover_replacement(mapping);
        *chunk = header;
        return;
    }
    long spare = raw_syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, -1);
    if (spare > 0) {
        memcpy((uint8_t *)spare + chunk->offset, chunk,
               min_u64(sizeof *chunk + used, size_of(chunk)));
        long result = raw_syscall(SYS_mremap, spare, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                                  mapping.start);
        check_replacement(mapping, result);
        if (result < 0)
            raw_syscall(SYS_munmap, spare, bytes);
    }
    cover_replacement(mapping);
}

static inline void *follow(void *block, size_t used)
{
    if (!block || !next_functions.malloc_is_glibcs)
        return block;
    struct chunk *chunk = chunk_of(block);
    if (chunk->size_and_flags & HAS_OWN_MAPPING)
        take_own_mapping(chunk, used);
    else if (chunk->size_and_flags & IN_OTHER_ARENA)
        follow_arena(chunk);
    else
        follow_break();
    return block;
}

static long add_noreserve(struct caught_syscall *call)
{
    if (call->number == SYS_mmap)
        call->arguments[3] |= MAP_NORESERVE;
    return raw_syscall_with(call->number, call->arguments);
}

/* The kernel refuses glibc a mapping that is larger than its memory. True: ask again. */
static bool begin_retry(size_t size)
{
    return size >= REFUSABLE_BYTES && size < ADDRESS_LIMIT && next()->malloc_is_glibcs &&
           dispatch_begin(add_noreserve) == 0;
}

/* `call` asks for `size` bytes. */
#define ALLOCATOR(declaration, size, call)          \
    declaration                                     \
    {                                               \
        const struct next_functions *real = next(); \
        int saved_errno = errno;                    \
        void *block = real->call;                   \
        if (!block && begin_retry(size)) {          \
            errno = saved_errno;                    \
            block = real->call;                     \
            dispatch_end(NULL);                     \
        }                                           \
        return follow(block, 0);                    \
    }

ALLOCATOR(static void *allocate_large(size_t size), size, malloc(size))
ALLOCATOR(HOOK void *calloc(size_t count, size_t size), (count * size), calloc(count, size))
ALLOCATOR(HOOK void *memalign(size_t boundary, size_t size), size, memalign(boundary, size))
ALLOCATOR(HOOK void *aligned_alloc(size_t boundary, size_t size), size,
          aligned_alloc(boundary, size))
ALLOCATOR(HOOK void *valloc(size_t size), size, valloc(size))
ALLOCATOR(HOOK void *pvalloc(size_t size), size, pvalloc(size))

HOOK void *malloc(size_t size)
{
    return size < REFUSABLE_BYTES ? follow(next()->malloc(size), 0) : allocate_large(size);
}

HOOK int posix_memalign(void **block, size_t alignment, size_t size)
{
    int saved_errno = errno;
    int status = next()->posix_memalign(block, alignment, size);
    if (status == ENOMEM && begin_retry(size)) {
        errno = saved_errno;
        status = next()->posix_memalign(block, alignment, size);
        dispatch_end(NULL);
    }
    if (status == 0)
        follow(*block, 0);
    return status;
}

HOOK void free(void *block)
{
    const struct next_functions *real = next();
    if (!block || !real->malloc_is_glibcs) {
        real->free(block);
        return;
    }
    const struct chunk *chunk = chunk_of(block);
    if (chunk->size_and_flags & HAS_OWN_MAPPING) {
        before_unmap(mapping_of(chunk));
        tuning_note_freed_mapping(size_of(chunk));
    }
    real->free(block);
    follow_break();
}

/* glibc would copy into a new mapping that is not paged yet, however large. */
static void *move_by_copy(void *block, size_t used, size_t size)
{
    void *larger = allocate_large(size);
    if (larger) {
        memcpy(larger, block, min_u64(used, size));
        free(block);
    }
    return larger;
}

static void *resize_own_mapping(void *block, size_t size)
{
    struct range before = mapping_of(chunk_of(block));
    size_t used = size_of(chunk_of(block)) - sizeof(struct chunk);
    bool was_noted = before_unmap(before);
    attachment_begin_remap();
    int saved_errno = errno;
    void *resized = next()->realloc(block, size);
    attachment_end_remap();
    if (!resized) {
        if (was_noted)
            attachment_cover(before, before.end);
        if (size < REFUSABLE_BYTES)
            return NULL;
        errno = saved_errno;
        return move_by_copy(block, used, size);
    }
    struct range after = mapping_of(chunk_of(resized));
    if (!(chunk_of(resized)->size_and_flags & HAS_OWN_MAPPING))
        follow(resized, 0);
    else if (was_noted || after.start != before.start || after.end > before.end)
        attachment_cover(after, after.end);
    else if (after.end < before.end && tuning_wants_huge_pages()) /* glibc has advised it again. */
        after_madvise(after.start, range_bytes(after), MADV_HUGEPAGE);
    return resized;
}

HOOK void *realloc(void *block, size_t size)
{
    const struct next_functions *real = next();
    if (!real->malloc_is_glibcs)
        return real->realloc(block, size);
    if (!block)
        return allocate_large(size);
    if (size == 0) {
        free(block);
        return NULL;
    }

    if (chunk_of(block)->size_and_flags & HAS_OWN_MAPPING)
        return resize_own_mapping(block, size);
    size_t used = size_of(chunk_of(block)) - sizeof(size_t);
    if (size >= REFUSABLE_BYTES && size > used)
        return move_by_copy(block, used, size);
    return follow(real->realloc(block, size), used);
}
