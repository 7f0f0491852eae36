/* Long runs, which the agent installs in pages that eviction has left it. */

#include "contract/kernel_abi.h"
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/uio.h>

enum {
    LAPS = 3,
    HELD_PAGES = 8,
    READS = 8,
    CHANGES = 300
};
#define BYTES (2 * BUDGET_BYTES)

static void scan(const uint8_t *memory, uint64_t seed)
{
    for (int lap = 0; lap < LAPS; lap++)
        CHECK(holds(memory, BYTES, seed));
}

/* No page can be moved into it, so the agent copies. */
SCENARIO(read_only_part)
{
    uint8_t *memory = map_filled(BYTES, 1);
    scan(memory, 1);
    CHECK(mprotect(memory + BYTES / 2 + 5 * PAGE_BYTES, MIB, PROT_READ) == 0);
    scan(memory, 1);
}

/* If one became a spare, the pipe would show another page's bytes. */
SCENARIO(held_pages_are_not_reused)
{
    uint8_t *memory = map_filled(BYTES, 1);
    scan(memory, 1);
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (size_t i = 0; i < HELD_PAGES; i++) {
        struct iovec page = {memory + i * (BYTES / HELD_PAGES), PAGE_BYTES};
        CHECK(vmsplice(ends[1], &page, 1, 0) == PAGE_BYTES);
    }
    scan(memory, 1);
    for (size_t i = 0; i < HELD_PAGES; i++) {
        static uint8_t seen[PAGE_BYTES];
        CHECK(read(ends[0], seen, PAGE_BYTES) == PAGE_BYTES);
        CHECK(holds(seen, PAGE_BYTES, seed_at(1, i * (BYTES / HELD_PAGES))));
    }
}

static _Atomic bool is_over;

static void *raise_events(void *page)
{
    while (!is_over) {
        inline_syscall(SYS_madvise, (long)page, PAGE_BYTES, MADV_DONTNEED, 0, 0, 0);
        usleep(200);
    }
    return NULL;
}

/* Each move comes while runs are on their way, and other events make the agent's calls fail. */
SCENARIO(memory_moves_during_a_scan)
{
    uint8_t *memory = map_filled(BYTES, 1);
    scan(memory, 1);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, raise_events, map_filled(PAGE_BYTES, 2)) == 0);
    uint8_t *places = mmap(NULL, 2 * BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(places != MAP_FAILED);
    size_t at = 0;
    for (size_t change = 0; change < CHANGES; change++) {
        size_t bytes = min_u64((64 + change * 37 % 256) * PAGE_BYTES, BYTES - at);
        CHECK(holds(memory + at, bytes, seed_at(1, at)));
        at = (at + bytes) % BYTES;
        uint8_t *place = places + change % 2 * BYTES;
        CHECK(inline_syscall(SYS_mremap, (long)memory, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
                             (long)place, 0) == (long)place);
        memory = place;
    }
    is_over = true;
    CHECK(pthread_join(thread, NULL) == 0);
    scan(memory, 1);
}

/* It lands between the look at the markers and the install, which is then refused. */
SCENARIO(guards_come_just_ahead_of_a_scan)
{
    uint8_t *memory = map_filled(BYTES, 1);
    if (madvise(memory, 0, MADV_GUARD_INSTALL) != 0)
        scenario_skip("this kernel has no guard regions");
    scan(memory, 1);
    size_t step = 96 * PAGE_BYTES;
    for (size_t at = 0; at + step <= BYTES; at += step) {
        CHECK(holds(memory + at, step - PAGE_BYTES - at / step % 48 * PAGE_BYTES, seed_at(1, at)));
        CHECK(inline_syscall(SYS_madvise, (long)(memory + at + step - PAGE_BYTES), PAGE_BYTES,
                             MADV_GUARD_INSTALL, 0, 0, 0) == 0);
    }
    CHECK(madvise(memory, BYTES, MADV_GUARD_REMOVE) == 0);
    for (size_t at = 0; at + step <= BYTES; at += step)
        CHECK(holds(memory + at, step - PAGE_BYTES, seed_at(1, at)) &&
              is_zero(memory + at + step - PAGE_BYTES, PAGE_BYTES));
}

SCENARIO(forks_during_a_scan)
{
    uint8_t *memory = map_filled(BYTES, 1);
    scan(memory, 1);
    for (size_t at = 0; at + 2 * MIB <= BYTES; at += 4 * MIB) {
        CHECK(holds(memory + at, MIB, seed_at(1, at)));
        check_in_child(memory + at, 2 * MIB, seed_at(1, at));
    }
}

/* The pager gives a stopped agent its runs, and must take them back. */
SCENARIO(another_process_scans_a_stopped_one)
{
    uint8_t *memory = map_filled(BYTES, 1);
    pid_t child = fork();
    if (child == 0) {
        scan(memory, 1);
        usleep(150000); /* A page that the agent has in hand would wait for it. */
        raise(SIGSTOP);
        scan(memory, 1);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    for (size_t at = 0; at < BYTES; at += BYTES / READS) {
        static uint8_t seen[64 * PAGE_BYTES];
        struct iovec local = {seen, sizeof seen};
        struct iovec remote = {memory + at, sizeof seen};
        CHECK(process_vm_readv(child, &local, 1, &remote, 1, 0) == sizeof seen);
        CHECK(holds(seen, sizeof seen, seed_at(1, at)));
    }
    CHECK(kill(child, SIGCONT) == 0 && outcome_of(child) == 0);
}
