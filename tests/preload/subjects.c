/* Scenarios that need something from the script around them: see jobs.sh. */

#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

static void create(const char *name)
{
    CHECK(close(open(name, O_WRONLY | O_CREAT, 0600)) == 0);
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(2000);
}

SCENARIO(page_and_fork)
{
    uint8_t *memory = map_far(PIECE, 1);
    check_in_child(memory, PIECE, 1);
    CHECK(holds(memory, PIECE, 1));
}

SCENARIO(become_daemon)
{
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(daemon(1, 0) == 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0);
    await_file("go");
    CHECK(holds(memory, PIECE, 1));
    send_far(memory, PIECE);
    check_in_child(memory, PIECE, 1);
    create("intact");
}

SCENARIO(reuse_descriptor_2)
{
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(close(STDERR_FILENO) == 0 && open("data", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    create("ready");
    await_file("go");
    CHECK(holds(memory, PIECE, 1));
}

SCENARIO(give_memory_back)
{
    size_t bytes = 3 * BUDGET_BYTES;
    uint8_t *block = malloc(bytes);
    CHECK(block);
    fill(block, bytes, 1);
    uint8_t *unmapped = map_filled(bytes, 2);
    uint8_t *discarded = map_far(bytes, 3);
    create("ready");
    await_file("go");
    free(block);
    CHECK(inline_syscall(SYS_munmap, (long)unmapped, (long)bytes, 0, 0, 0, 0) == 0);
    CHECK(madvise(discarded, bytes, MADV_FREE) == 0);
    await_file("end");
}

/* Each child alone would fit the budget. */
SCENARIO(share_one_budget)
{
    enum {
        CHILDREN = 4,
        BYTES = BUDGET_BYTES * 5 / 8
    };
    pid_t children[CHILDREN];
    int requests[CHILDREN][2], answers[2];
    size_t count, total = 0;
    CHECK(pipe(answers) == 0);
    for (size_t i = 0; i < CHILDREN; i++) {
        CHECK(pipe(requests[i]) == 0);
        if ((children[i] = fork()) == 0) {
            uint8_t *memory = map_filled(BYTES, 1 + i);
            for (int round = 0; round < 2; round++) {
                count = resident_pages(memory, BYTES);
                CHECK(write(answers[1], &count, sizeof count) == sizeof count);
                CHECK(read(requests[i][0], &(char){0}, 1) == 1);
            }
            _exit(!holds(memory, BYTES, 1 + i));
        }
        CHECK(read(answers[0], &count, sizeof count) == sizeof count);
    }
    for (size_t i = 0; i < CHILDREN; i++) {
        CHECK(write(requests[i][1], "", 1) == 1);
        CHECK(read(answers[0], &count, sizeof count) == sizeof count);
        total += count;
    }
    CHECK(total <= BUDGET_BYTES / PAGE_BYTES);
    for (size_t i = 0; i < CHILDREN; i++)
        CHECK(write(requests[i][1], "", 1) == 1 && outcome_of(children[i]) == 0);
}

int __open_2(const char *path, int flags);

SCENARIO(reset_soft_dirty_bits)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/clear_refs", getpid());
    CHECK(open("/proc/self/clear_refs", O_WRONLY) == -1 && errno == EACCES);
    CHECK(__open_2(path, O_WRONLY) == -1 && errno == EACCES);
    CHECK(!fopen(path, "w") && errno == EACCES);
    CHECK(syscall(SYS_open, path, O_WRONLY) == -1 && errno == EACCES);
}

SCENARIO(fork_in_a_new_network_namespace)
{
    if (unshare(CLONE_NEWUSER) != 0)
        scenario_skip("user namespaces are not allowed here");
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(unshare(CLONE_NEWNET) == 0);
    check_in_child(memory, PIECE, 1);
    check_in_child(map_filled(2 * BUDGET_BYTES, 2), 2 * BUDGET_BYTES, 2);
}

#define MOVING_BYTES (2 * BUDGET_BYTES)
static uint8_t *moving, *staying;

/* Pages come back lowest first. These go from above that point to below it. */
static void *move_once_pages_return(void *below)
{
    while (resident_pages(staying, MOVING_BYTES) < MOVING_BYTES / PAGE_BYTES / 2)
        sched_yield();
    CHECK(inline_syscall(SYS_mremap, (long)moving, MOVING_BYTES, MOVING_BYTES,
                         MREMAP_MAYMOVE | MREMAP_FIXED, (long)below, 0) == (long)below);
    return NULL;
}

SCENARIO(remap_while_a_fork_brings_all_back)
{
    if (unshare(CLONE_NEWUSER) != 0)
        scenario_skip("user namespaces are not allowed here");
    uint8_t *below = map_far(3 * MOVING_BYTES, 1);
    staying = below + MOVING_BYTES;
    moving = staying + MOVING_BYTES;
    pthread_t thread;
    CHECK(munmap(below, MOVING_BYTES) == 0 && unshare(CLONE_NEWNET) == 0);
    CHECK(mmap(below, MOVING_BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
          below);
    CHECK(pthread_create(&thread, NULL, move_once_pages_return, below) == 0);
    check_in_child(staying, MOVING_BYTES, seed_at(1, MOVING_BYTES));
    CHECK(pthread_join(thread, NULL) == 0);
    check_in_child(below, MOVING_BYTES, seed_at(1, 2 * MOVING_BYTES));
}

SCENARIO(fork_with_every_descriptor_in_use)
{
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        ;
    check_in_child(memory, PIECE, 1);
}

SCENARIO(fork_at_the_limit_on_data)
{
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){64 * MIB, 64 * MIB}) == 0);
    uint8_t *last = NULL;
    for (uint8_t *more;
         (more = mmap(NULL, PIECE, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0)) != MAP_FAILED;)
        last = more;
    CHECK(last && munmap(last, PIECE) == 0);
    check_in_child(memory, PIECE, 1);
}

SCENARIO(fill_twice_the_budget)
{
    CHECK(holds(map_filled(2 * BUDGET_BYTES, 1), 2 * BUDGET_BYTES, 1));
}

/* They are all alive at once. */
SCENARIO(many_workers)
{
    enum {
        WORKERS = 100
    };
    pid_t workers[WORKERS];
    int gate[2];
    uint8_t *memory = map_far(PIECE, 1);
    CHECK(pipe(gate) == 0);
    for (size_t i = 0; i < WORKERS; i++) {
        CHECK((workers[i] = fork()) >= 0);
        if (workers[i] == 0)
            _exit(close(gate[1]) != 0 || read(gate[0], &(char){0}, 1) != 0 ||
                  !holds(memory, PIECE, 1));
    }
    CHECK(close(gate[1]) == 0);
    for (size_t i = 0; i < WORKERS; i++)
        CHECK(outcome_of(workers[i]) == 0);
}
