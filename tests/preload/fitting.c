/* A process that is attached, in a job that fits its budget. */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#define HEAP_BYTES (32 * MIB)

SCENARIO(own_userfaultfd_takes_any_of_the_heap)
{
    uint8_t *memory = map_filled(HEAP_BYTES, 1);
    pid_t child = fork();
    int uffd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    struct uffdio_register own = {{(uintptr_t)memory, HEAP_BYTES}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(uffd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(uffd, UFFDIO_REGISTER, &own) == 0 && holds(memory, HEAP_BYTES, 1));
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}

static long times_blocked(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

SCENARIO(mappings_come_and_go_without_the_pager)
{
    enum {
        ROUNDS = 4000
    };
    map_filled(HEAP_BYTES, 1);
    long before = times_blocked();
    for (size_t i = 0; i < ROUNDS; i++) {
        size_t bytes = (1 + i % 16) * MIB;
        void *memory = mmap(NULL, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        CHECK(madvise(memory, bytes, MADV_DONTNEED) == 0 && munmap(memory, bytes) == 0);
    }
    CHECK(times_blocked() - before < ROUNDS / 4);
}

/* What CPython counts to warn of a fork. The name makes this program pass for it. */
__attribute__((visibility("default"))) void PyOS_AfterFork_Parent(void);
void PyOS_AfterFork_Parent(void)
{
}

SCENARIO(cpython_counts_only_the_programs_threads)
{
    char stat[1024] = "";
    map_filled(HEAP_BYTES, 1);
    FILE *file = fopen("/proc/self/stat", "r");
    CHECK(file && fgets(stat, sizeof stat, file) && fclose(file) == 0);
    const char *field = strrchr(stat, ')');
    for (int number = 3; number <= 20; number++)
        CHECK((field = strchr(field + 1, ' ')));
    CHECK(strtol(field, NULL, 10) == 1 && stat[strlen(stat) - 1] == '\n');
}
