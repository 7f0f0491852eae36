/* Scenarios about the whole address space, and about how the heap gets there. */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>

SCENARIO(tens_of_thousands_of_mappings)
{
    enum {
        COUNT = 20000
    };
    /* Stacks are not paged, so what is left of this one keeps the paged ranges apart. */
    uint8_t *memory =
        mmap(NULL, 2 * PAGE_BYTES * COUNT, PROT_NONE, PRIVATE_ANONYMOUS | MAP_STACK, -1, 0);
    for (size_t i = 0; i < COUNT; i++) {
        uint8_t *page = memory + 2 * PAGE_BYTES * i;
        CHECK(mmap(page, PAGE_BYTES, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) == page);
        fill(page, 64, 1 + i);
    }
    send_far(memory, PAGE_BYTES * COUNT);
    pid_t child = fork();
    for (size_t i = 0; i < COUNT; i += 7)
        CHECK(holds(memory + 2 * PAGE_BYTES * i, 64, 1 + i));
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}

SCENARIO(own_userfaultfd_leaves_its_neighbours_paged)
{
    uint8_t *memory = map_filled(2 * PIECE, 1);
    int uffd = ioctl(open("/dev/userfaultfd", O_RDWR), USERFAULTFD_IOC_NEW, 0);
    struct uffdio_register own = {{(uintptr_t)memory, PIECE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(uffd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(uffd, UFFDIO_REGISTER, &own) == 0);
    send_far(memory + PIECE, PIECE);
    CHECK(resident_pages(memory, PIECE) == PIECE / PAGE_BYTES);
    check_in_child(memory, 2 * PIECE, 1);
    CHECK(holds(memory, 2 * PIECE, 1));
}

static void lock_all(int flags)
{
    /* A small process fits a low limit, and then cannot grow. Shared memory starts no paging. */
    void *room = mmap(NULL, 32 * MIB, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (room == MAP_FAILED || munmap(room, 32 * MIB) != 0 || mlockall(flags) != 0)
        scenario_skip("mlockall() needs CAP_IPC_LOCK or a higher RLIMIT_MEMLOCK");
}

SCENARIO(mlockall_brings_everything_back)
{
    uint8_t *memory = map_far(PIECE, 1);
    lock_all(MCL_CURRENT);
    CHECK(resident_pages(memory, PIECE) == PIECE / PAGE_BYTES);
    uint8_t *later = map_far(PIECE, 2);
    CHECK(resident_pages(memory, PIECE) == PIECE / PAGE_BYTES);
    check_in_child(later, PIECE, 2);
    CHECK(holds(memory, PIECE, 1) && munlockall() == 0);
    send_far(memory, PIECE);
    CHECK(holds(memory, PIECE, 1) && holds(later, PIECE, 2));
}

SCENARIO(mlockall_before_the_process_is_paged)
{
    lock_all(MCL_CURRENT | MCL_FUTURE);
    uint8_t *memory = map_filled(9 * MIB, 1);
    check_in_child(memory, PIECE, 1);
    CHECK(munlockall() == 0);
    send_far(memory, PIECE);
    CHECK(holds(memory, 9 * MIB, 1));
}

/* Without help from other memory, which would start the paging by itself. */
static void check_pages_itself(uint8_t *memory)
{
    CHECK(memory && memory != MAP_FAILED);
    fill(memory, 2 * BUDGET_BYTES, 1);
    CHECK(is_native() || resident_pages(memory, 2 * BUDGET_BYTES) <= BUDGET_BYTES / PAGE_BYTES);
    CHECK(holds(memory, 2 * BUDGET_BYTES, 1));
}

static uint8_t *reserve(void)
{
    return mmap(NULL, GIB, PROT_NONE, PRIVATE_ANONYMOUS, -1, 0);
}

SCENARIO(reservation_made_writable)
{
    uint8_t *memory = reserve();
    CHECK(mprotect(memory, 2 * BUDGET_BYTES, READ_WRITE) == 0);
    check_pages_itself(memory);
}

SCENARIO(reservation_made_writable_with_no_protection_key)
{
    uint8_t *memory = reserve();
    CHECK(pkey_mprotect(memory, 2 * BUDGET_BYTES, READ_WRITE, -1) == 0);
    check_pages_itself(memory);
}

SCENARIO(populated_mapping)
{
    check_pages_itself(
        mmap64(NULL, 2 * BUDGET_BYTES, READ_WRITE, PRIVATE_ANONYMOUS | MAP_POPULATE, -1, 0));
}

SCENARIO(small_mapping_grown_by_mremap)
{
    check_pages_itself(mremap(map_filled(PIECE, 2), PIECE, 2 * BUDGET_BYTES, MREMAP_MAYMOVE));
}

SCENARIO(mapping_grown_after_a_failed_try)
{
    uint8_t *memory = map_filled(2 * PIECE, 2);
    CHECK(mremap(memory, PIECE, 2 * BUDGET_BYTES, 0) == MAP_FAILED);
    check_pages_itself(mremap(memory, PIECE, 2 * BUDGET_BYTES, MREMAP_MAYMOVE));
}

SCENARIO(small_block_grown_by_realloc)
{
    uint8_t *block = NULL;
    for (size_t bytes = 64; bytes <= 2 * BUDGET_BYTES; bytes *= 2) {
        uint8_t *larger = reallocarray(block, bytes, 1);
        CHECK(larger && (!block || holds(larger, bytes / 2, 2)));
        fill(block = larger, bytes, 2);
    }
    check_pages_itself(block);
    free(block);
}

static void *fill_arena(void *unused)
{
    enum {
        BLOCK_BYTES = 2 * PAGE_BYTES,
        COUNT = 2 * BUDGET_BYTES / BLOCK_BYTES
    };
    static uint8_t *blocks[COUNT];
    /* The second time, glibc has given the memory back and takes it again. */
    for (uint64_t round = 0; round < 2; round++) {
        size_t resident = 0;
        for (size_t i = 0; i < COUNT; i++) {
            CHECK((blocks[i] = calloc(BLOCK_BYTES, 1)) && is_zero(blocks[i], BLOCK_BYTES));
            fill(blocks[i], 64, 1 + round + i);
        }
        for (size_t i = 0; i < COUNT; i++)
            resident += resident_pages(blocks[i], 1);
        CHECK(is_native() || resident <= COUNT / 2);
        for (size_t i = 0; i < COUNT; i++) {
            CHECK(holds(blocks[i], 64, 1 + round + i));
            free(blocks[i]);
        }
        malloc_trim(0);
    }
    return unused;
}

SCENARIO(main_heap_shrinks_and_regrows)
{
    fill_arena(NULL);
}

SCENARIO(threads_heap_shrinks_and_regrows)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fill_arena, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void *map_and_unmap(void *seed_as_pointer)
{
    uint64_t seed = (uintptr_t)seed_as_pointer;
    for (int round = 0; round < 4; round++) {
        uint8_t *memory = map_filled(BUDGET_BYTES / 2, seed);
        CHECK(madvise(memory, MIB, MADV_DONTNEED) == 0 && is_zero(memory, MIB));
        CHECK(holds(memory + MIB, MIB, seed_at(seed, MIB)) &&
              munmap(memory, BUDGET_BYTES / 2) == 0);
    }
    return NULL;
}

SCENARIO(unmapping_in_mid_eviction)
{
    pthread_t threads[4];
    uint8_t *memory = map_far(PIECE, 1);
    for (uintptr_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, map_and_unmap, (void *)(2 + i)) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(holds(memory, PIECE, 1));
}

static _Atomic bool discarding = true;

static void *discard_without_a_break(void *page)
{
    while (discarding)
        CHECK(madvise(page, PAGE_BYTES, MADV_DONTNEED) == 0);
    return NULL;
}

static void *discard_inline_without_a_break(void *page)
{
    while (discarding)
        CHECK(inline_syscall(SYS_madvise, (long)page, PAGE_BYTES, MADV_DONTNEED, 0, 0, 0) == 0);
    return NULL;
}

static void check_faults_beside(void *(*discard)(void *))
{
    uint8_t *memory = map_far(16 * PIECE, 1);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, discard, map_filled(PIECE, 2)) == 0);
    CHECK(holds(memory, 16 * PIECE, 1));
    press();
    /* It waits for a signal to every thread, the one that the agent sends too. */
    CHECK(setuid(getuid()) == 0);
    discarding = false;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

SCENARIO(faults_are_served_between_endless_discards)
{
    check_faults_beside(discard_without_a_break);
}

SCENARIO(faults_are_served_between_endless_inline_discards)
{
    check_faults_beside(discard_inline_without_a_break);
}

SCENARIO(mappings_grown_and_moved_inline_before_paging_begins)
{
    uint8_t *grown = map_filled(BUDGET_BYTES / 2 + 2 * PIECE, 1);
    uint8_t *moved = map_filled(PIECE, 2);
    uint8_t *room = mmap(NULL, PIECE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(munmap(grown + BUDGET_BYTES / 2, 2 * PIECE) == 0);
    size_t bytes = BUDGET_BYTES / 2 + PIECE;
    CHECK(inline_syscall(SYS_mremap, (long)grown, BUDGET_BYTES / 2, (long)bytes, 0, 0, 0) > 0);
    CHECK(inline_syscall(SYS_mremap, (long)moved, PIECE, PIECE, MREMAP_MAYMOVE | MREMAP_FIXED,
                         (long)room, 0) == (long)room);
    send_far(room, PIECE);
    CHECK(holds(room, PIECE, 2));
    /* It fails if the mapping has been split. */
    CHECK((grown = mremap(grown, bytes, 2 * bytes, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK(holds(grown, BUDGET_BYTES / 2, 1));
}

/* As when glibc unmaps an arena, and maps a thread's stack in its place. */
SCENARIO(stack_in_the_place_of_a_heap_stays_local)
{
    uint8_t *memory = map_filled(BUDGET_BYTES * 5 / 8, 1);
    CHECK(inline_syscall(SYS_mmap, (long)memory, PIECE, READ_WRITE,
                         PRIVATE_ANONYMOUS | MAP_FIXED | MAP_STACK, -1, 0) == (long)memory);
    fill(memory, PIECE, 2);
    send_far(memory + PIECE, PIECE);
    CHECK(resident_pages(memory, PIECE) == PIECE / PAGE_BYTES);
}

SCENARIO(pages_locked_on_fault_stay)
{
    uint8_t *far = map_far(PIECE, 1);
    uint8_t *locked = map_filled(PIECE, 2);
    lock_all(MCL_CURRENT | MCL_ONFAULT);
    size_t before = resident_pages(locked, PIECE);
    uint8_t *other = map_filled(2 * BUDGET_BYTES, 3);
    CHECK(holds(far, PIECE, 1) && holds(other, 2 * BUDGET_BYTES, 3));
    CHECK(before > 0 && resident_pages(locked, PIECE) == before);
}
