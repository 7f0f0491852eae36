#include "operations.h"

#include "contract/kernel_abi.h"
#include "contract/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    LONGEST_RUN = 24,
};

struct part {
    size_t first;
    size_t count;
    uint8_t *start;
    size_t bytes;
};

static struct part some_part(struct worker *worker, const struct region *region)
{
    size_t first = draw(worker, region->pages);
    size_t count = 1 + draw(worker, min_u64(region->pages - first, LONGEST_RUN));
    return (struct part){first, count, page_at(region, first), count * PAGE_BYTES};
}

/* Half of the calls pass through the shim's hooks, and half go straight to the kernel. */
static uint8_t *call(struct worker *worker, long number, const void *address, size_t length,
                     size_t third, int fourth, const void *fifth)
{
    long result = draw(worker, 2) ? raw_syscall(number, address, length, third, fourth, fifth)
                                  : syscall(number, address, length, third, fourth, fifth, 0);
    if (result < -1)
        errno = (int)-result;
    if (result < 0)
        give_up(worker, "a system call failed");
    return (uint8_t *)result;
}

static uint8_t *map(struct worker *worker, size_t pages, int protection)
{
    uint8_t *memory = mmap(NULL, pages * PAGE_BYTES, protection, ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up(worker, "mmap failed");
    return memory;
}

static void check_some(struct worker *worker, struct region *region)
{
    check_page(worker, region, draw(worker, region->pages));
}

static void write_some(struct worker *worker, struct region *region)
{
    size_t index = draw(worker, region->pages);
    if (draw(worker, 2))
        check_page(worker, region, index);
    write_page(worker, region, index);
}

static void sweep(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    bool backwards = draw(worker, 3) == 0;
    bool writing = draw(worker, 2);
    for (size_t i = 0; i < part.count; i++) {
        size_t index = part.first + (backwards ? part.count - 1 - i : i);
        check_page(worker, region, index);
        if (writing)
            write_page(worker, region, index);
    }
}

static void copy_through_kernel(struct worker *worker, struct region *region)
{
    size_t from = draw(worker, region->pages);
    size_t to = draw(worker, region->pages);
    if (pwrite(worker->scratch_file, page_at(region, from), PAGE_BYTES, 0) != PAGE_BYTES ||
        pread(worker->scratch_file, page_at(region, to), PAGE_BYTES, 0) != PAGE_BYTES)
        give_up(worker, "the kernel could not reach a page");
    region->seeds[to] = region->seeds[from];
    check_page(worker, region, to);
}

static void copy_as_another_process(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    static _Thread_local uint8_t copy[LONGEST_RUN * PAGE_BYTES];
    struct iovec local = {copy, part.bytes};
    struct iovec remote = {part.start, part.bytes};
    if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != (ssize_t)part.bytes)
        give_up(worker, "the kernel could not reach a page");
    for (size_t i = 0; i < part.count; i++)
        if (!page_holds(copy + i * PAGE_BYTES, region->seeds[part.first + i]))
            give_up(worker, "WRONG BYTES in the copy");
}

static void write_through_proc(struct worker *worker, struct region *region)
{
    size_t from = draw(worker, region->pages);
    size_t to = draw(worker, region->pages);
    if (pwrite(worker->memory_file, page_at(region, from), PAGE_BYTES,
               (off_t)page_at(region, to)) != PAGE_BYTES)
        give_up(worker, "the kernel could not reach a page");
    region->seeds[to] = region->seeds[from];
}

/* The pipe must give what is written to the page now. */
static void release_hold(struct worker *worker)
{
    struct hold hold = worker->hold;
    if (!hold.region)
        return;
    worker->hold.region = NULL;
    bool was_in_flux = atomic_exchange(&hold.region->in_flux, true);
    check_page(worker, hold.region, hold.index);
    write_page(worker, hold.region, hold.index);
    hold.region->in_flux = was_in_flux;
    uint64_t seen[PAGE_BYTES / sizeof(uint64_t)];
    if (read(worker->pipe[0], seen, PAGE_BYTES) != PAGE_BYTES)
        give_up(worker, "the pipe could not be read");
    if (!page_holds((const uint8_t *)seen, hold.region->seeds[hold.index]) &&
        forks_begun == hold.forks_ended)
        give_up(worker, "WRONG BYTES: the pipe has another page than the program");
}

static void hold_in_pipe(struct worker *worker, struct region *region)
{
    release_hold(worker);
    worker->hold = (struct hold){region, draw(worker, region->pages), forks_ended};
    write_page(worker, region, worker->hold.index);
    struct iovec page = {page_at(region, worker->hold.index), PAGE_BYTES};
    if (vmsplice(worker->pipe[1], &page, 1, 0) != PAGE_BYTES)
        give_up(worker, "vmsplice failed");
}

static void create(struct worker *worker, struct region *region)
{
    region->pages = 1 + draw(worker, MOST_PAGES);
    region->from_malloc = draw(worker, 4) == 0;
    region->is_one_mapping = true;
    region->base = region->from_malloc ? calloc(region->pages, PAGE_BYTES)
                                       : map(worker, region->pages, READ_WRITE);
    if (!region->base)
        give_up(worker, "calloc failed");
    note_zeros(region, 0, region->pages);
    for (size_t i = 0, filled = draw(worker, 2) ? region->pages : 0; i < filled; i++)
        write_page(worker, region, i);
}

static void destroy(struct worker *worker, struct region *region)
{
    if (region->from_malloc)
        free(region->base);
    else
        call(worker, SYS_munmap, region->base, region->pages * PAGE_BYTES, 0, 0, NULL);
    region->base = NULL;
}

static void trim(struct worker *worker, struct region *region)
{
    size_t count = draw(worker, min_u64(region->pages, LONGEST_RUN));
    if (count == 0)
        return;
    region->pages -= count;
    if (draw(worker, 2)) {
        call(worker, SYS_munmap, page_at(region, region->pages), count * PAGE_BYTES, 0, 0, NULL);
        return;
    }
    call(worker, SYS_munmap, region->base, count * PAGE_BYTES, 0, 0, NULL);
    region->base = page_at(region, count);
    memmove(region->seeds, &region->seeds[count], region->pages * sizeof region->seeds[0]);
}

static void discard(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    call(worker, SYS_madvise, part.start, part.bytes, MADV_DONTNEED, 0, NULL);
    note_zeros(region, part.first, part.count);
}

static void free_lazily(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    call(worker, SYS_madvise, part.start, part.bytes, MADV_FREE, 0, NULL);
    for (size_t i = part.first; i < part.first + part.count; i++) {
        if (!page_holds(page_at(region, i), region->seeds[i]) && !page_holds(page_at(region, i), 0))
            give_up(worker, "WRONG BYTES: neither the old ones nor zeros");
        write_page(worker, region, i);
    }
}

static void map_over(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    if (draw(worker, 8) == 0) {
        int segment = shmget(IPC_PRIVATE, part.bytes, 0600);
        call(worker, SYS_shmat, (void *)(intptr_t)segment, (size_t)part.start, SHM_REMAP, 0, NULL);
        shmctl(segment, IPC_RMID, NULL);
        note_zeros(region, part.first, part.count);
        check_page(worker, region, part.first);
        write_page(worker, region, part.first);
        /* By libc: the kernel reports neither this nor the shmat() before it. */
        if (mmap(part.start, part.bytes, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
            give_up(worker, "mmap failed");
    } else {
        call(worker, SYS_mmap, part.start, part.bytes, READ_WRITE, ANONYMOUS | MAP_FIXED,
             (void *)-1);
    }
    note_zeros(region, part.first, part.count);
    region->is_one_mapping = false;
}

/* Discards the part without any event, unless a hook sees a call. */
static void guard(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    if (raw_syscall(SYS_madvise, part.start, 0, MADV_GUARD_INSTALL) != 0)
        return;
    call(worker, SYS_madvise, part.start, part.bytes, MADV_GUARD_INSTALL, 0, NULL);
    pthread_rwlock_rdlock(&forks_apart);
    call(worker, SYS_madvise, part.start, part.bytes, MADV_GUARD_REMOVE, 0, NULL);
    pthread_rwlock_unlock(&forks_apart);
    note_zeros(region, part.first, part.count);
}

/* So does this, with the region's tail. Another thread may take the hole first. */
static void regrow_over_segment(struct worker *worker, struct region *region)
{
    size_t count = draw(worker, min_u64(region->pages, LONGEST_RUN));
    if (count == 0 || !region->is_one_mapping)
        return;
    region->pages -= count;
    size_t bytes = region->pages * PAGE_BYTES;
    int segment = shmget(IPC_PRIVATE, count * PAGE_BYTES, 0600);
    call(worker, SYS_shmat, (void *)(intptr_t)segment, (size_t)region->base + bytes, SHM_REMAP, 0,
         NULL);
    shmctl(segment, IPC_RMID, NULL);
    pthread_rwlock_rdlock(&forks_apart);
    call(worker, SYS_shmdt, region->base + bytes, 0, 0, 0, NULL);
    pthread_rwlock_unlock(&forks_apart);
    region->base = call(worker, SYS_mremap, region->base, bytes, bytes + count * PAGE_BYTES,
                        MREMAP_MAYMOVE, NULL);
    note_zeros(region, region->pages, count);
    region->pages += count;
}

static void protect(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    bool readable = draw(worker, 2);
    call(worker, SYS_mprotect, part.start, part.bytes, readable ? PROT_READ : PROT_NONE, 0, NULL);
    if (readable)
        check_page(worker, region, part.first);
    call(worker, SYS_mprotect, part.start, part.bytes, READ_WRITE, 0, NULL);
    region->is_one_mapping = false;
}

static void lock(struct worker *worker, struct region *region)
{
    struct part part = some_part(worker, region);
    call(worker, SYS_mlock, part.start, part.bytes, 0, 0, NULL);
    check_page(worker, region, part.first);
    call(worker, SYS_munlock, part.start, part.bytes, 0, 0, NULL);
    region->is_one_mapping = false;
}

static size_t some_new_size(struct worker *worker, const struct region *region)
{
    size_t pages = region->pages + draw(worker, 2 * LONGEST_RUN + 1);
    return min_u64(max_u64(pages, LONGEST_RUN + 1) - LONGEST_RUN, MOST_PAGES);
}

static void reallocate(struct worker *worker, struct region *region)
{
    size_t pages = some_new_size(worker, region);
    uint8_t *moved = realloc(region->base, pages * PAGE_BYTES);
    if (!moved)
        give_up(worker, "realloc failed");
    region->base = moved;
    for (; region->pages < pages; region->pages++)
        write_page(worker, region, region->pages);
    region->pages = pages;
    check_some(worker, region);
}

static void remap_once(struct worker *worker, struct region *region)
{
    size_t pages = some_new_size(worker, region);
    size_t bytes = region->pages * PAGE_BYTES;
    uint8_t *old = region->base;
    switch (draw(worker, 6)) {
    case 0:
        region->base = call(worker, SYS_mremap, old, bytes, pages * PAGE_BYTES,
                            MREMAP_MAYMOVE | MREMAP_FIXED, map(worker, pages, PROT_NONE));
        break;
    case 1:
        pages = region->pages;
        region->base =
            call(worker, SYS_mremap, old, bytes, bytes, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
        if (!page_holds(old + draw(worker, pages) * PAGE_BYTES, 0))
            give_up(worker, "WRONG BYTES: the place that was left does not hold zeros");
        call(worker, SYS_munmap, old, bytes, 0, 0, NULL);
        break;
    default:
        region->base =
            call(worker, SYS_mremap, old, bytes, pages * PAGE_BYTES, MREMAP_MAYMOVE, NULL);
    }
    if (pages > region->pages)
        note_zeros(region, region->pages, pages - region->pages);
    region->pages = pages;
}

/* Sometimes the next call follows before the pager can have heard that the first is over. */
static void remap(struct worker *worker, struct region *region)
{
    if (!region->is_one_mapping)
        return;
    remap_once(worker, region);
    static void (*const sequels[])(struct worker *, struct region *) = {
        remap_once, trim, discard, check_some, check_some, check_some,
    };
    sequels[draw(worker, COUNT_OF(sequels))](worker, region);
}

/* Far enough for the agent to be installing runs when the change comes. */
static void scan_and_change(struct worker *worker, struct region *region)
{
    for (size_t i = 0, end = draw(worker, region->pages); i < end; i++)
        check_page(worker, region, i);
    static void (*const changes[])(struct worker *, struct region *) = {
        remap, trim, discard, map_over, check_some, check_some, check_some,
    };
    changes[draw(worker, COUNT_OF(changes))](worker, region);
}

enum {
    ON_MAPPINGS = 1,
    ON_MALLOC = 2,
    ON_BOTH = 3,
    FIRST_LAYOUT_OPERATION = 7 /* A pipe can hold a page through those before it. */
};

static const struct {
    const char *name;
    void (*perform)(struct worker *, struct region *);
    uint32_t weight;
    uint32_t applies;
} operations[] = {
    {"read", check_some, 400, ON_BOTH},
    {"write", write_some, 400, ON_BOTH},
    {"sweep", sweep, 20, ON_BOTH},
    {"system call buffer", copy_through_kernel, 20, ON_BOTH},
    {"process_vm_readv", copy_as_another_process, 10, ON_BOTH},
    {"/proc/self/mem", write_through_proc, 20, ON_BOTH},
    {"vmsplice", hold_in_pipe, 2, ON_BOTH},
    {"destroy", destroy, 4, ON_BOTH},
    {"realloc", reallocate, 40, ON_MALLOC},
    {"mremap", remap, 80, ON_MAPPINGS},
    {"a change during a scan", scan_and_change, 20, ON_MAPPINGS},
    {"partial munmap", trim, 4, ON_MAPPINGS},
    {"MADV_DONTNEED", discard, 30, ON_MAPPINGS},
    {"MADV_FREE", free_lazily, 3, ON_MAPPINGS},
    {"MAP_FIXED", map_over, 2, ON_MAPPINGS},
    {"guard", guard, 10, ON_MAPPINGS},
    {"SHM_REMAP and growth", regrow_over_segment, 5, ON_MAPPINGS},
    {"mprotect", protect, 1, ON_MAPPINGS},
    {"mlock", lock, 1, ON_MAPPINGS},
};

static size_t choose(struct worker *worker, uint32_t kind)
{
    uint64_t total = 0;
    size_t chosen = 0;
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        if (!(operations[i].applies & kind))
            continue;
        total += operations[i].weight;
        if (draw(worker, total) < operations[i].weight)
            chosen = i;
    }
    return chosen;
}

void operate(struct worker *worker, struct region *region)
{
    region->in_flux = true;
    if (region->base) {
        size_t chosen = choose(worker, region->from_malloc ? ON_MALLOC : ON_MAPPINGS);
        worker->operation = operations[chosen].name;
        if (region == worker->hold.region && chosen >= FIRST_LAYOUT_OPERATION)
            release_hold(worker);
        operations[chosen].perform(worker, region);
    } else {
        worker->operation = "create";
        create(worker, region);
    }
    region->in_flux = false;
}
