/* The kernel refers to a page, or pins it for a moment, while the pager wants it to leave. */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/uio.h>

enum {
    PIECE_PAGES = PIECE / PAGE_BYTES
};

static int ends[2];

static void hold(void *page)
{
    if (ends[1] == 0)
        CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, PIECE) >= (int)PIECE);
    CHECK(vmsplice(ends[1], &(struct iovec){page, PAGE_BYTES}, 1, 0) == PAGE_BYTES);
}

/* Only if the pipe and the program still have the same page does it give what was written later. */
static void check_release(uint8_t *page, uint64_t seed)
{
    static uint8_t seen[PAGE_BYTES];
    fill(page, PAGE_BYTES, seed);
    CHECK(read(ends[0], seen, PAGE_BYTES) == PAGE_BYTES && holds(seen, PAGE_BYTES, seed));
}

static void check_every_nth(uint8_t *memory, size_t stride)
{
    for (size_t i = 0; i < PIECE_PAGES; i += stride)
        hold(memory + i * PAGE_BYTES);
    press();
    for (size_t i = 0; i < PIECE_PAGES; i++)
        if (i % stride != 0)
            send_far(memory + i * PAGE_BYTES, PAGE_BYTES);
    for (size_t i = 0; i < PIECE_PAGES; i += stride)
        check_release(memory + i * PAGE_BYTES, 2 + i);
    send_far(memory, PIECE);
    for (size_t i = 0; i < PIECE_PAGES; i += stride)
        CHECK(holds(memory + i * PAGE_BYTES, PAGE_BYTES, 2 + i));
}

SCENARIO(held_run_stays)
{
    check_every_nth(map_filled(PIECE, 1), 1);
}

SCENARIO(neighbours_of_held_pages_leave)
{
    check_every_nth(map_filled(PIECE, 1), 7);
}

/* The shared zero page ends the kernel's scan as a hole does. */
SCENARIO(held_page_behind_pages_that_were_only_read)
{
    uint8_t *memory = mmap(NULL, PIECE, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(is_zero(memory, PIECE));
    fill(memory + PIECE - PAGE_BYTES, PAGE_BYTES, 1);
    hold(memory + PIECE - PAGE_BYTES);
    send_far(memory, PIECE - PAGE_BYTES);
    press();
    check_release(memory + PIECE - PAGE_BYTES, 2);
    send_far(memory, PIECE);
}

SCENARIO(process_without_huge_pages)
{
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    check_every_nth(map_filled(PIECE, 1), 9);
}

SCENARIO(all_memory_is_advised_against_huge_pages)
{
    uint8_t *memory = map_far(PIECE, 1);
    madvise(NULL, ((size_t)1 << 47) - PAGE_BYTES, MADV_NOHUGEPAGE);
    check_every_nth(memory, 9);
}

SCENARIO(held_huge_page_stays_whole)
{
    uint8_t *room = mmap(NULL, 2 * HUGE_PAGE_BYTES, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    uint8_t *memory = room + -(uintptr_t)room % HUGE_PAGE_BYTES;
    fill(memory, HUGE_PAGE_BYTES, 1);
    if (madvise(memory, HUGE_PAGE_BYTES, MADV_COLLAPSE) != 0)
        scenario_skip("no huge page is to be had");
    hold(memory + PIECE);
    press();
    press();
    CHECK(resident_pages(memory, HUGE_PAGE_BYTES) == HUGE_PAGE_BYTES / PAGE_BYTES);
    check_release(memory + PIECE, seed_at(1, PIECE));
    send_far(memory, HUGE_PAGE_BYTES);
    CHECK(holds(memory, HUGE_PAGE_BYTES, 1));
}

static _Atomic bool pressed;

static void *press_for_a_while(void *unused)
{
    for (int round = 0; round < 12; round++)
        press();
    pressed = true;
    return unused;
}

/* Some are in staging as their mapping moves, or is locked, and must go back to it all the same. */
SCENARIO(held_pages_follow_their_mapping)
{
    uint8_t *room = mmap(NULL, 4 * PIECE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, press_for_a_while, NULL) == 0);
    for (uint64_t round = 1; round == 1 || !pressed; round++) {
        uint8_t *memory = map_filled(PIECE, 1);
        for (size_t i = 0; i < PIECE_PAGES; i += 2)
            hold(memory + i * PAGE_BYTES);
        for (size_t move = 0; move < 200; move++, usleep(200)) {
            uint8_t *to = room + move % 2 * 2 * PIECE;
            CHECK(inline_syscall(SYS_mremap, (long)memory, PIECE, PIECE,
                                 MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, (long)to,
                                 0) == (long)to);
            memory = to;
        }
        CHECK(mlock(memory, PIECE) == 0 && holds(memory, PIECE, 1));
        for (size_t i = 0; i < PIECE_PAGES; i += 2)
            check_release(memory + i * PAGE_BYTES, round + i);
        CHECK(munlock(memory, PIECE) == 0);
    }
    CHECK(pthread_join(thread, NULL) == 0);
}

SCENARIO(held_pages_are_made_read_only)
{
    enum {
        ROUNDS = 300
    };
    size_t ballast_pages = 2 * BUDGET_BYTES / PAGE_BYTES;
    uint8_t *ballast = map_filled(2 * BUDGET_BYTES, 1);
    uint8_t *memory = map_filled(PIECE, 1);
    uint64_t random = 1;
    for (size_t round = 0, next = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < PIECE_PAGES; i++)
            hold(memory + i * PAGE_BYTES);
        for (int step = 0; step < 2; step++) {
            for (size_t count = pattern_random(&random) % 1024; count > 0; count--)
                ballast[next++ % ballast_pages * PAGE_BYTES] = 0;
            CHECK(mprotect(memory, PIECE, step == 0 ? PROT_READ : READ_WRITE) == 0);
        }
        for (size_t i = 0; i < PIECE_PAGES; i++)
            check_release(memory + i * PAGE_BYTES, 2 + round);
    }
}

/* The kernel pins 4 MiB at a time. An overdraft would be warned of, and show here. */
SCENARIO(brief_pins_do_not_pile_up)
{
    size_t bytes = 4 * BUDGET_BYTES;
    struct iovec from = {map_filled(bytes, 1), bytes};
    struct iovec to = {map_filled(bytes, 2), bytes};
    CHECK(process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)bytes);
    size_t resident = resident_pages(from.iov_base, bytes) + resident_pages(to.iov_base, bytes);
    CHECK(is_native() || resident <= BUDGET_BYTES / PAGE_BYTES);
    CHECK(holds(to.iov_base, bytes, 1));
}
