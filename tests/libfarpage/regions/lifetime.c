/* Scenarios in which regions fail to start, are inherited and end. */

#include "region_user.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define BYTES (8 * MIB)

static uint8_t *create_far(farpage_region **region, uint64_t seed)
{
    uint8_t *memory = create(BYTES, region);
    pattern_fill(memory, BYTES, seed);
    check(farpage_region_evict(memory, BYTES) == 0);
    check(local_bytes(memory, BYTES) == 0);
    return memory;
}

static int status_of(pid_t child)
{
    int status = 0;
    check(waitpid(child, &status, 0) == child);
    return status;
}

static void expect_refusal(const char *setting, size_t bytes, const char *part)
{
    farpage_region *region = NULL;
    const char *const list[] = {"server-timeout=1s", setting, NULL};
    check(farpage_region_create(list, bytes, &region) < 0);
    check(!region && strstr(farpage_last_error(), part));
    check(count_agents() == 0);
}

void fail_and_try_again(void)
{
    expect_refusal(NULL, 0, "from 1 byte");
    expect_refusal(NULL, SIZE_MAX, "128 TiB");
    expect_refusal("colour=red", MIB, "'colour=red' is not a setting");
    expect_refusal("local-memory=lots", MIB, "--local-memory");

    char setting[128];
    const char *server = getenv("ENDED_SERVER");
    check(server != NULL);
    snprintf(setting, sizeof setting, "servers=%s", server);
    expect_refusal(setting, MIB, server);

    farpage_region *region;
    check(pattern_holds(create_far(&region, 1), BYTES, 1));
    check(wait(NULL) == -1 && errno == ECHILD);
}

void report_failure(void)
{
    farpage_region *region;
    check(farpage_region_create(settings, MIB, &region) < 0);
    puts(farpage_last_error());
}

static void expect_inherited(farpage_region *region)
{
    void *address;
    check(farpage_region_address(region, &address) == -ECHILD);
    farpage_region_destroy(region);
}

void fork_without_the_shim(void)
{
    farpage_region *region;
    uint8_t *heap = malloc(MIB);
    pattern_fill(heap, MIB, 2);
    uint8_t *memory = create_far(&region, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    check(madvise(memory, BYTES, MADV_DOFORK) == 0);
    pid_t child = fork();
    if (child == 0) {
        check(pattern_holds(heap, MIB, 2));
        expect_inherited(region);
        check(farpage_region_prefetch(memory, BYTES) == 0);
        check(pattern_holds(create_far(&region, 3), BYTES, 3));
        signal(SIGSEGV, SIG_DFL);
        _exit(*(volatile uint8_t *)(memory + BYTES - 1));
    }
    int status = status_of(child);
    check(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);

    child = _Fork();
    if (child == 0) {
        expect_inherited(region);
        check(farpage_region_prefetch(memory, BYTES) == 0);
        check(farpage_region_create(NULL, MIB, &region) == -ECHILD);
        check(msync(memory, PAGE_BYTES, MS_ASYNC) == -1 && errno == ENOMEM);
        _exit(EXIT_SUCCESS);
    }
    check(status_of(child) == 0);
    check(pattern_holds(memory, BYTES, 1));
    free(heap);
}

void fork_under_the_shim(void)
{
    farpage_region *region;
    uint8_t *memory = create_far(&region, 1);
    check(farpage_region_keep_local(memory, MIB) == 0);
    pid_t child = fork();
    if (child == 0) {
        void *address;
        check(farpage_region_address(region, &address) == 0 && address == memory);
        check(farpage_region_evict(memory, BYTES) == 0 && local_bytes(memory, BYTES) == 0);
        check(pattern_holds(memory, BYTES, 1));
        pattern_fill(memory, BYTES, 2);
        farpage_region_destroy(region);
        _exit(EXIT_SUCCESS);
    }
    check(status_of(child) == 0);
    check(farpage_region_evict(memory, BYTES) == 0 && local_bytes(memory, BYTES) == MIB);
    check(pattern_holds(memory, BYTES, 1));
    farpage_region_destroy(region);
}

static void *hint_until(void *done)
{
    while (!*(_Atomic bool *)done)
        check(farpage_region_prefetch(done, 1) == 0);
    return NULL;
}

/* A library may give hints in a program that has no paged memory. */
void fork_among_idle_hints(void)
{
    _Atomic bool done = false;
    check(farpage_region_prefetch(&done, 1) == 0);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        check(pthread_create(&threads[i], NULL, hint_until, &done) == 0);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0) {
            /* A hint that hangs has its signals blocked. */
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            _exit(farpage_region_prefetch(&done, 1));
        }
        alarm(30);
        check(status_of(child) == 0);
    }
    done = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

/* The budget would allow only one of them to be kept. */
void discard_and_destroy(void)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        farpage_region *region;
        uint8_t *memory = create(BYTES, &region);
        check(pattern_holds(memory, BYTES, 0));
        pattern_fill(memory, BYTES / 2, seed);
        pattern_fill(memory + BYTES / 2, BYTES / 2, seed);
        check(farpage_region_evict(memory, BYTES) == 0);
        check(madvise(memory, BYTES / 2, MADV_DONTNEED) == 0);
        check(farpage_region_keep_local(memory, BYTES) == 0);
        check(pattern_holds(memory, BYTES / 2, 0));
        check(pattern_holds(memory + BYTES / 2, BYTES / 2, seed));
        farpage_region_destroy(region);
    }
}

void outlive_the_pager(void)
{
    farpage_region *region;
    create_far(&region, 1);
    check(creat("evicted", 0600) >= 0);
    sleep(60);
}
