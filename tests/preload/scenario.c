#include "scenario.h"

#include <sys/prctl.h>

#define MOST_BALLAST_BYTES GIB
enum {
    SKIPPED = 77,
    SEED_BITS_PER_PIECE = 32
};

int errno_at_main;
static struct scenario *scenarios;

void scenario_register(struct scenario *scenario)
{
    scenario->next = scenarios;
    scenarios = scenario;
}

void scenario_fail(const char *file, int line, const char *condition)
{
    dprintf(STDOUT_FILENO, "%s:%d: process %d: not true: %s (errno: %s)\n", file, line, getpid(),
            condition, strerror(errno));
    _exit(EXIT_FAILURE);
}

void scenario_skip(const char *reason)
{
    dprintf(STDOUT_FILENO, "%s\n", reason);
    _exit(SKIPPED);
}

bool is_native(void)
{
    return getenv("SCENARIO_NATIVE") != NULL;
}

uint64_t seed_at(uint64_t seed, size_t offset)
{
    return seed + (offset / PAGE_BYTES << SEED_BITS_PER_PIECE);
}

void fill(void *memory, size_t bytes, uint64_t seed)
{
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        pattern_fill((uint8_t *)memory + at, min_u64(bytes - at, PAGE_BYTES), seed_at(seed, at));
}

bool holds(const void *memory, size_t bytes, uint64_t seed)
{
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        if (!pattern_holds((const uint8_t *)memory + at, min_u64(bytes - at, PAGE_BYTES),
                           seed_at(seed, at)))
            return false;
    return true;
}

bool is_zero(const void *memory, size_t bytes)
{
    return pattern_holds(memory, bytes, 0);
}

size_t resident_pages(const void *memory, size_t bytes)
{
    size_t count = 0;
    uintptr_t end = page_ceil((uintptr_t)memory + bytes);
    for (uintptr_t at = page_floor((uintptr_t)memory); at < end;) {
        unsigned char flags[512];
        size_t pages = min_u64((end - at) / PAGE_BYTES, sizeof flags);
        CHECK(mincore((void *)at, pages * PAGE_BYTES, flags) == 0);
        for (size_t i = 0; i < pages; i++)
            count += flags[i] & 1;
        at += pages * PAGE_BYTES;
    }
    return count;
}

bool is_mapped(const void *memory)
{
    unsigned char flags;
    return mincore((void *)page_floor((uintptr_t)memory), PAGE_BYTES, &flags) == 0;
}

static void push_out(const void *memory, size_t bytes, size_t further_bytes)
{
    if (is_native())
        return;
    volatile uint8_t *ballast =
        mmap(NULL, MOST_BALLAST_BYTES, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(ballast != MAP_FAILED);
    size_t touched = 0;
    for (size_t beyond = 0; beyond < further_bytes;) {
        /* The pager is in no hurry to try pages again that could not leave before. */
        if (touched == MOST_BALLAST_BYTES) {
            CHECK(madvise((void *)ballast, touched, MADV_DONTNEED) == 0);
            touched = 0;
        }
        beyond = bytes == 0 || resident_pages(memory, bytes) == 0 ? beyond + MIB : 0;
        /* Zeros take no room on a server, which keeps the scenarios quick. */
        for (size_t end = touched + MIB; touched < end; touched += PAGE_BYTES)
            ballast[touched] = 0;
    }
    CHECK(munmap((void *)ballast, MOST_BALLAST_BYTES) == 0);
}

/* A page that has left the process still waits in the pager's cache, a part of the budget. */
void send_far(const void *memory, size_t bytes)
{
    push_out(memory, bytes, BUDGET_BYTES / 2);
}

void press(void)
{
    push_out(NULL, 0, 2 * BUDGET_BYTES);
}

uint8_t *map_filled(size_t bytes, uint64_t seed)
{
    uint8_t *memory = mmap(NULL, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    fill(memory, bytes, seed);
    return memory;
}

uint8_t *map_far(size_t bytes, uint64_t seed)
{
    uint8_t *memory = map_filled(bytes, seed);
    send_far(memory, bytes);
    return memory;
}

int outcome_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, __WALL) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void check_in_child(const void *memory, size_t bytes, uint64_t seed)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!holds(memory, bytes, seed));
    CHECK(outcome_of(child) == 0);
}

long inline_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long sixth __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

/* Goes on in a child that is being paged, and whose page map neither it nor the pager may open. */
static void lose_page_map(void)
{
    enum {
        NOBODY = 65534
    };
    press();
    CHECK(geteuid() != 0 || setuid(NOBODY) == 0);
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    pid_t child = fork();
    if (child != 0)
        exit(outcome_of(child));
    CHECK(access("/proc/self/pagemap", R_OK) != 0);
}

int main(int argc, char **argv)
{
    errno_at_main = errno;
    bool listing = argc == 2 && strcmp(argv[1], "--list") == 0;
    for (const struct scenario *scenario = scenarios; scenario; scenario = scenario->next) {
        if (listing) {
            puts(scenario->name);
        } else if (argc == 2 && strcmp(argv[1], scenario->name) == 0) {
            if (getenv("SCENARIO_WITHOUT_PAGE_MAP"))
                lose_page_map();
            scenario->run();
            return EXIT_SUCCESS;
        }
    }
    if (!listing)
        fprintf(stderr, "usage: %s --list | SCENARIO\n", argv[0]);
    return listing ? EXIT_SUCCESS : EXIT_FAILURE;
}
