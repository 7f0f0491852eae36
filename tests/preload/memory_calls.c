/* Calls that change far memory. SCENARIO_CALLS says how they are made: libc, syscall or inline. */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <signal.h>
#include <sys/shm.h>

static bool calls_by(const char *way)
{
    const char *given = getenv("SCENARIO_CALLS");
    return strcmp(given ? given : "libc", way) == 0;
}

static long call_libc(long number, void *address, long b, long c, long d, long e)
{
    switch (number) {
    case SYS_mmap:
        return (long)mmap(address, (size_t)b, (int)c, (int)d, (int)e, 0);
    case SYS_munmap:
        return munmap(address, (size_t)b);
    case SYS_mremap:
        return (long)mremap(address, (size_t)b, (size_t)c, (int)d, (void *)e);
    case SYS_mprotect:
        return mprotect(address, (size_t)b, (int)c);
    case SYS_madvise:
        return madvise(address, (size_t)b, (int)c);
    case SYS_mlock:
        return mlock(address, (size_t)b);
    case SYS_munlock:
        return munlock(address, (size_t)b);
    case SYS_shmat:
        return (long)shmat((int)(long)address, (void *)b, (int)c);
    case SYS_shmdt:
        return shmdt(address);
    case SYS_brk:
        return brk(address) == 0 ? (long)address : -1;
    default:
        scenario_fail(__FILE__, __LINE__, "the call is known");
    }
}

/* Returns -errno. Missing arguments are 0. */
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_PADDED(number, a, b, c, d, e, ...) \
    call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

static long call(long number, long a, long b, long c, long d, long e)
{
    if (calls_by("inline"))
        return inline_syscall(number, a, b, c, d, e, 0);
    long result = calls_by("syscall") ? syscall(number, a, b, c, d, e, 0)
                                      : call_libc(number, (void *)a, b, c, d, e);
    return result == -1 ? -errno : result;
}

static void map_over(uint8_t *address, size_t bytes, int flags)
{
    CHECK(CALL(SYS_mmap, address, bytes, READ_WRITE, flags | MAP_FIXED, -1) == (long)address);
}

/* Of three pieces that were filled with seed 1. */
static bool ends_are_intact(const uint8_t *memory)
{
    return holds(memory, PIECE, 1) && holds(memory + 2 * PIECE, PIECE, seed_at(1, 2 * PIECE));
}

static void check_middle_is_fresh(uint8_t *memory)
{
    CHECK(is_zero(memory + PIECE, PIECE) && ends_are_intact(memory));
    fill(memory + PIECE, PIECE, 2);
    send_far(memory, PIECE);
    check_in_child(memory + PIECE, PIECE, 2);
    CHECK(holds(memory + PIECE, PIECE, 2) && ends_are_intact(memory));
}

SCENARIO(partial_munmap)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_munmap, memory + 1, PIECE) == -EINVAL);
    CHECK(CALL(SYS_munmap, memory + PIECE, PIECE) == 0 && !is_mapped(memory + PIECE));
    map_over(memory + PIECE, PIECE, PRIVATE_ANONYMOUS);
    check_middle_is_fresh(memory);
}

SCENARIO(map_fixed)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_mmap, memory, PIECE, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE, -1) ==
          -EEXIST);
    map_over(memory + PIECE, PIECE, PRIVATE_ANONYMOUS);
    check_middle_is_fresh(memory);
}

static void check_middle_is_shared(uint8_t *memory)
{
    CHECK(is_zero(memory + PIECE, PIECE));
    pid_t child = fork();
    if (child == 0) {
        fill(memory + PIECE, PIECE, 2);
        press();
        _exit(!ends_are_intact(memory));
    }
    CHECK(outcome_of(child) == 0);
    send_far(memory, PIECE);
    CHECK(holds(memory + PIECE, PIECE, 2) && ends_are_intact(memory));
}

SCENARIO(shared_mapping_over_memory_that_is_not_yet_paged)
{
    uint8_t *memory = map_filled(3 * PIECE, 1);
    map_over(memory + PIECE, PIECE, MAP_SHARED | MAP_ANONYMOUS);
    send_far(memory, PIECE);
    check_middle_is_shared(memory);
}

SCENARIO(shm_remap)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    int segment = shmget(IPC_PRIVATE, PIECE, 0600);
    long attached = CALL(SYS_shmat, segment, memory + PIECE, SHM_REMAP);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && attached == (long)(memory + PIECE));
    check_middle_is_shared(memory);
    CHECK(shmdt(memory + PIECE) == 0);
    map_over(memory + PIECE, PIECE, PRIVATE_ANONYMOUS);
    check_middle_is_fresh(memory);
}

/* Two far pieces, the second of them under a segment that no hook or event has told of. */
static uint8_t *map_with_unseen_segment(void)
{
    uint8_t *memory = map_far(2 * PIECE, 1);
    int segment = shmget(IPC_PRIVATE, PIECE, 0600);
    long attached = inline_syscall(SYS_shmat, segment, (long)(memory + PIECE), SHM_REMAP, 0, 0, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && attached == (long)(memory + PIECE));
    return memory;
}

SCENARIO(shmdt_between_inline_shm_remap_and_inline_growth)
{
    uint8_t *memory = map_with_unseen_segment();
    CHECK(CALL(SYS_shmdt, memory + PIECE) == 0);
    CHECK(inline_syscall(SYS_mremap, (long)memory, PIECE, 2 * PIECE, 0, 0, 0) == (long)memory);
    CHECK(is_zero(memory + PIECE, PIECE) && holds(memory, PIECE, 1));
}

SCENARIO(growth_after_inline_shm_remap_and_inline_shmdt)
{
    uint8_t *memory = map_with_unseen_segment();
    CHECK(inline_syscall(SYS_shmdt, (long)(memory + PIECE), 0, 0, 0, 0, 0) == 0);
    CHECK(CALL(SYS_mremap, memory, PIECE - 1, 2 * PIECE - 1, 0) == (long)memory);
    CHECK(is_zero(memory + PIECE, PIECE) && holds(memory, PIECE, 1));
}

SCENARIO(mremap_shrinks_and_grows_in_place)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_mremap, memory, PIECE, 2 * PIECE, 0) == -ENOMEM);
    CHECK(CALL(SYS_mremap, memory, 3 * PIECE, PIECE, 0) == (long)memory);
    CHECK(CALL(SYS_mremap, memory, PIECE, 3 * PIECE, 0) == (long)memory);
    CHECK(is_zero(memory + PIECE, 2 * PIECE));
    fill(memory + PIECE, 2 * PIECE, seed_at(1, PIECE));
    send_far(memory, 3 * PIECE);
    check_in_child(memory, 3 * PIECE, 1);
    CHECK(holds(memory, 3 * PIECE, 1));
}

SCENARIO(mremap_moves_a_part_and_grows_it)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    uint8_t *moved = (uint8_t *)CALL(SYS_mremap, memory + PIECE, PIECE, 4 * PIECE, MREMAP_MAYMOVE);
    CHECK((long)moved > 0 && is_zero(moved + PIECE, 3 * PIECE));
    check_in_child(moved, PIECE, seed_at(1, PIECE));
    fill(moved + PIECE, 3 * PIECE, seed_at(1, 2 * PIECE));
    send_far(moved, 4 * PIECE);
    CHECK(holds(moved, 4 * PIECE, seed_at(1, PIECE)) && ends_are_intact(memory));
}

SCENARIO(mremap_onto_far_memory)
{
    uint8_t *memory = map_filled(3 * PIECE, 1);
    uint8_t *source = map_far(2 * PIECE, 2);
    send_far(memory, 3 * PIECE);
    CHECK(CALL(SYS_mremap, source, 2 * PIECE, PIECE, MREMAP_MAYMOVE | MREMAP_FIXED,
               memory + PIECE) == (long)(memory + PIECE));
    CHECK(!is_mapped(source) && holds(memory + PIECE, PIECE, 2) && ends_are_intact(memory));
}

SCENARIO(mremap_without_unmapping)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    uint8_t *moved = (uint8_t *)CALL(SYS_mremap, memory + PIECE, PIECE, PIECE,
                                     MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    CHECK((long)moved > 0);
    check_middle_is_fresh(memory);
    CHECK(holds(moved, PIECE, seed_at(1, PIECE)));
}

SCENARIO(brk_shrinks_and_regrows)
{
    uint8_t *memory = (uint8_t *)page_ceil((uintptr_t)sbrk(0));
    CHECK(brk(memory + 3 * PIECE) == 0);
    fill(memory, 3 * PIECE, 1);
    send_far(memory, 3 * PIECE);
    CHECK(CALL(SYS_brk, memory + PIECE) == (long)(memory + PIECE));
    CHECK(CALL(SYS_brk, memory + 3 * PIECE) == (long)(memory + 3 * PIECE));
    CHECK(is_zero(memory + PIECE, 2 * PIECE));
    fill(memory + PIECE, 2 * PIECE, seed_at(1, PIECE));
    /* Like any mapping that it makes, what an inline call adds stays local. */
    send_far(memory, calls_by("inline") ? PIECE : 3 * PIECE);
    check_in_child(memory, 3 * PIECE, 1);
    CHECK(holds(memory, 3 * PIECE, 1));
}

static int outcome_of_write(volatile uint8_t *address)
{
    pid_t child = fork();
    if (child == 0) {
        *address = 0;
        _exit(0);
    }
    return outcome_of(child);
}

SCENARIO(mprotect_keeps_contents)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_mprotect, memory, PIECE, PROT_READ) == 0);
    CHECK(CALL(SYS_mprotect, memory + PIECE, PIECE, PROT_NONE) == 0);
    CHECK(outcome_of_write(memory) == -SIGSEGV && outcome_of_write(memory + PIECE) == -SIGSEGV);
    CHECK(ends_are_intact(memory));
    send_far(memory + 2 * PIECE, PIECE);
    CHECK(CALL(SYS_mprotect, memory, 3 * PIECE, READ_WRITE) == 0);
    send_far(memory, 3 * PIECE);
    CHECK(holds(memory, 3 * PIECE, 1));
}

SCENARIO(mlock_brings_pages_back_and_keeps_them)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_mlock, memory + PIECE, PIECE) == 0);
    press();
    CHECK(resident_pages(memory + PIECE, PIECE) == PIECE / PAGE_BYTES);
    CHECK(holds(memory, 3 * PIECE, 1) && CALL(SYS_munlock, memory + PIECE, PIECE) == 0);
    send_far(memory, 3 * PIECE);
    CHECK(holds(memory, 3 * PIECE, 1));
}

SCENARIO(madvise_dontneed)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_DONTNEED) == 0);
    check_middle_is_fresh(memory);
}

SCENARIO(madvise_free_keeps_later_writes)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(holds(memory + PIECE, PIECE / 2, seed_at(1, PIECE)));
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_FREE) == 0);
    for (size_t at = PIECE; at < 2 * PIECE; at += PAGE_BYTES)
        CHECK(is_zero(memory + at, PAGE_BYTES) || holds(memory + at, PAGE_BYTES, seed_at(1, at)));
    fill(memory + PIECE, PIECE, 2);
    press();
    check_in_child(memory + PIECE, PIECE, 2);
    CHECK(holds(memory + PIECE, PIECE, 2) && ends_are_intact(memory));
}

SCENARIO(madvise_dontfork_and_wipeonfork)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(CALL(SYS_madvise, memory, PIECE, MADV_DONTFORK) == 0);
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_WIPEONFORK) == 0);
    pid_t child = fork();
    if (child == 0) {
        /* An inline MADV_DONTFORK cannot be told from farpage's own, so the child gets a copy. */
        CHECK(calls_by("inline") && !is_native() ? holds(memory, PIECE, 1) : !is_mapped(memory));
        CHECK(is_zero(memory + PIECE, PIECE));
        _exit(!holds(memory + 2 * PIECE, PIECE, seed_at(1, 2 * PIECE)));
    }
    CHECK(outcome_of(child) == 0 && CALL(SYS_madvise, memory, PIECE, MADV_DOFORK) == 0);
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_KEEPONFORK) == 0);
    check_in_child(memory, 3 * PIECE, 1);
    CHECK(holds(memory, 3 * PIECE, 1));
}

SCENARIO(madvise_over_a_hole)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(munmap(memory + PIECE, PIECE) == 0);
    CHECK(CALL(SYS_madvise, memory, 3 * PIECE, MADV_DONTFORK) == -ENOMEM);
    pid_t child = fork();
    if (child == 0)
        _exit(calls_by("inline") && !is_native() ? !ends_are_intact(memory) : is_mapped(memory));
    CHECK(outcome_of(child) == 0 && CALL(SYS_madvise, memory, 3 * PIECE, MADV_DOFORK) == -ENOMEM);
    check_in_child(memory, PIECE, 1);
    CHECK(ends_are_intact(memory));
}

SCENARIO(madvise_huge_pages)
{
    size_t bytes = 6 * MIB;
    uint8_t *memory = mmap(NULL, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    if (CALL(SYS_madvise, memory, bytes, MADV_HUGEPAGE) == -EINVAL)
        scenario_skip("the kernel has no transparent huge pages");
    fill(memory, bytes, 1);
    send_far(memory, bytes);
    CHECK(CALL(SYS_madvise, memory, bytes, MADV_HUGEPAGE) == 0 && holds(memory, bytes / 2, 1));
    /* It may refuse, but must not fill the holes with zeros. */
    CALL(SYS_madvise, memory, bytes, 25 /* MADV_COLLAPSE */);
    CHECK(holds(memory, bytes, 1));
    send_far(memory, bytes);
    CHECK(holds(memory, bytes, 1));
}

/* mremap() cannot grow what has been split, as by advice that came late to where it once was. */
SCENARIO(advised_mapping_stays_whole_as_it_moves)
{
    uint8_t *room = mmap(NULL, 8 * PIECE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint8_t *memory = map_far(2 * PIECE, 1);
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    for (size_t round = 0; round < 6000; round++) {
        uint8_t *home = room + round % 2 * PIECE;
        uint8_t *away = room + 4 * PIECE;
        /* Not in every round, since it would mend a split. */
        if (round % 3 == 0 && CALL(SYS_madvise, memory, 2 * PIECE, MADV_HUGEPAGE) == -EINVAL)
            scenario_skip("the kernel has no transparent huge pages");
        CHECK(CALL(SYS_mremap, memory, 2 * PIECE, 3 * PIECE, flags, away) == (long)away);
        CHECK(CALL(SYS_mremap, away, 3 * PIECE, 2 * PIECE, flags, home) == (long)home);
        memory = home;
    }
    CHECK(holds(memory, 2 * PIECE, 1));
}

SCENARIO(mapping_stays_whole_if_it_moves_as_paging_begins)
{
    uint8_t *room = mmap(NULL, 8 * MIB, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    map_over(room, 4 * MIB, PRIVATE_ANONYMOUS);
    uint8_t *memory = map_filled(5 * MIB, 1);
    /* A discard delays the first fence, which leaves out the shared half of the room. */
    CHECK(madvise(memory + 2 * MIB, 3 * MIB, MADV_DONTNEED) == 0);
    CHECK(mmap(NULL, 2 * BUDGET_BYTES, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0) != MAP_FAILED);
    uint8_t *astride = room + 3 * MIB;
    CHECK(mremap(memory, 2 * MIB, 2 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, astride) == astride);
    send_far(astride, 2 * MIB);
    memory = mremap(astride, 2 * MIB, 3 * MIB, MREMAP_MAYMOVE);
    CHECK(memory != MAP_FAILED && holds(memory, 2 * MIB, 1));
}

SCENARIO(madvise_that_keeps_contents)
{
    static const int advice[] = {MADV_WILLNEED,      MADV_COLD,          MADV_PAGEOUT,
                                 MADV_DONTDUMP,      MADV_RANDOM,        MADV_SEQUENTIAL,
                                 MADV_POPULATE_READ, MADV_POPULATE_WRITE};
    uint8_t *memory = map_far(COUNT_OF(advice) * PIECE, 1);
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        CHECK(CALL(SYS_madvise, memory + i * PIECE, PIECE, advice[i]) == 0);
    CHECK(holds(memory, COUNT_OF(advice) * PIECE, 1));
    send_far(memory, COUNT_OF(advice) * PIECE);
    CHECK(holds(memory, COUNT_OF(advice) * PIECE, 1));
}

/* Some kernels report the old length, and the mapping merges with its neighbour again. */
SCENARIO(mremap_shrinks_back_beside_its_old_neighbour)
{
    for (size_t pieces = 1; pieces <= 4; pieces++) {
        uint8_t *home = map_filled(5 * PIECE, 1);
        uint8_t *neighbour = home + PIECE;
        CHECK(pieces == 4 || munmap(neighbour + pieces * PIECE, (4 - pieces) * PIECE) == 0);
        uint8_t *away = mmap(NULL, 4 * PIECE, PROT_NONE, PRIVATE_ANONYMOUS, -1, 0);
        int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
        CHECK(CALL(SYS_mremap, home, PIECE, 4 * PIECE, flags, away) == (long)away);
        fill(away + PIECE, 3 * PIECE, 2);
        send_far(away, 4 * PIECE);
        send_far(neighbour, pieces * PIECE);
        CHECK(CALL(SYS_mremap, away, 4 * PIECE, PIECE, flags, home) == (long)home);
        CHECK(holds(home, (1 + pieces) * PIECE, 1));
    }
}

SCENARIO(guard_regions)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    CHECK(holds(memory + PIECE, PAGE_BYTES, seed_at(1, PIECE)));
    if (CALL(SYS_madvise, memory + PIECE, PIECE, MADV_GUARD_INSTALL) == -EINVAL)
        scenario_skip("the kernel has no guard regions");
    press();
    CHECK(outcome_of_write(memory + PIECE) == -SIGSEGV);
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_GUARD_REMOVE) == 0);
    check_middle_is_fresh(memory);
}

SCENARIO(removal_of_inline_guards)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    if (inline_syscall(SYS_madvise, (long)(memory + PIECE), PIECE, MADV_GUARD_INSTALL, 0, 0, 0) !=
        0)
        scenario_skip("the kernel has no guard regions");
    /* What has no guard keeps its contents. */
    CHECK(CALL(SYS_madvise, memory, 3 * PIECE, MADV_GUARD_REMOVE) == 0);
    check_middle_is_fresh(memory);
}

static uint8_t *map_with_guarded_middle(void)
{
    uint8_t *memory = map_far(3 * PIECE, 1);
    if (CALL(SYS_madvise, memory + PIECE, PIECE, MADV_GUARD_INSTALL) == -EINVAL)
        scenario_skip("the kernel has no guard regions");
    return memory;
}

SCENARIO(prefetch_runs_into_a_guard)
{
    uint8_t *memory = map_with_guarded_middle();
    CHECK(ends_are_intact(memory));
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_GUARD_REMOVE) == 0);
    check_middle_is_fresh(memory);
}

SCENARIO(guard_comes_and_goes_on_either_side_of_a_fork)
{
    uint8_t *memory = map_with_guarded_middle();
    CHECK(CALL(SYS_madvise, memory + PIECE, PIECE, MADV_GUARD_REMOVE) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(CALL(SYS_madvise, memory, PIECE, MADV_GUARD_INSTALL) == 0);
        CHECK(CALL(SYS_madvise, memory, PIECE, MADV_GUARD_REMOVE) == 0);
        _exit(!is_zero(memory, 2 * PIECE));
    }
    CHECK(outcome_of(child) == 0 && ends_are_intact(memory));
}

SCENARIO(terabyte_reservation)
{
    size_t bytes = 4096 * GIB;
    size_t stride = bytes / 16;
    uint8_t *memory = mmap(NULL, bytes, PROT_NONE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    for (size_t at = 0; at < bytes; at += stride) {
        CHECK(CALL(SYS_mprotect, memory + at, PIECE, READ_WRITE) == 0);
        fill(memory + at, PIECE, 1 + at / stride);
    }
    send_far(memory + bytes - stride, PIECE);
    check_in_child(memory + bytes - stride, PIECE, 16);
    for (size_t at = 0; at < bytes; at += stride)
        CHECK(holds(memory + at, PIECE, 1 + at / stride));
    CHECK(CALL(SYS_munmap, memory, bytes) == 0);
}
