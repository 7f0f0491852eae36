/* Every way to make a process, with far pages in the parent. */

#include "scenario.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <ucontext.h>

enum {
    CHILD_STATUS = 42,
    KEYS = 100
};

static uint8_t *data;

/* Each side writes before the other reads, and the writes go far again. */
static void check_snapshot(pid_t (*make_child)(void))
{
    int parent_wrote[2];
    CHECK(pipe(parent_wrote) == 0);
    data = map_far(2 * PIECE, 1);
    uint8_t *resident = map_filled(PIECE, 2);
    pid_t child = make_child();
    if (child == 0) {
        CHECK(is_native() || resident_pages(data, 2 * PIECE) == 0);
        CHECK(read(parent_wrote[0], &(char){0}, 1) == 1);
        CHECK(holds(data, 2 * PIECE, 1) && holds(resident, PIECE, 2));
        fill(data, 2 * PIECE, 3);
        send_far(data, 2 * PIECE);
        _exit(holds(data, 2 * PIECE, 3) ? CHILD_STATUS : 1);
    }
    fill(data, PIECE, 4);
    fill(resident, PIECE, 5);
    send_far(data, PIECE);
    CHECK(write(parent_wrote[1], "", 1) == 1);
    CHECK(outcome_of(child) == CHILD_STATUS);
    CHECK(holds(data, PIECE, 4) && holds(data + PIECE, PIECE, seed_at(1, PIECE)));
    CHECK(holds(resident, PIECE, 5));
}

SCENARIO(fork_is_a_snapshot)
{
    check_snapshot(fork);
}

SCENARIO(fork_without_handlers)
{
    check_snapshot(_Fork);
}

static void check_child_of(long child)
{
    if (child == 0)
        _exit(holds(data, PIECE, 1) ? CHILD_STATUS : 1);
    CHECK(outcome_of((pid_t)child) == CHILD_STATUS);
}

SCENARIO(fork_and_clone_by_syscall_function)
{
    data = map_far(PIECE, 1);
    check_child_of(syscall(SYS_fork));
    check_child_of(syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL));
    check_child_of(syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, NULL));
    CHECK(holds(data, PIECE, 1));
}

SCENARIO(clone3_writes_ids_into_far_memory)
{
    data = map_filled(PIECE + PAGE_BYTES, 1);
    int *ids = (int *)(data + PIECE);
    struct clone_args request = {
        .flags = CLONE_PIDFD | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID,
        .pidfd = (uintptr_t)&ids[0],
        .parent_tid = (uintptr_t)&ids[1],
        .child_tid = (uintptr_t)&ids[2],
        .exit_signal = SIGCHLD,
    };
    send_far(data, PIECE + PAGE_BYTES);
    int lowest_free = dup(STDOUT_FILENO);
    close(lowest_free);
    long child = syscall(SYS_clone3, &request, sizeof request);
    if (child < 0 && errno == ENOSYS)
        scenario_skip("a seccomp filter hides clone3");
    CHECK(child == 0 ? ids[2] == getpid() : ids[1] == child && ids[0] == lowest_free);
    check_child_of(child);
    CHECK(poll(&(struct pollfd){.fd = ids[0], .events = POLLIN}, 1, 0) == 1);
}

static int check_data(void *unused)
{
    (void)unused;
    return holds(data, PIECE, 1) ? CHILD_STATUS : 1;
}

SCENARIO(clone_function_on_a_far_stack)
{
    data = map_far(2 * PIECE, 1);
    CHECK(outcome_of(clone(check_data, data + 2 * PIECE, SIGCHLD, NULL)) == CHILD_STATUS);
    CHECK(outcome_of(clone(check_data, data + 2 * PIECE, CLONE_VM | CLONE_VFORK, NULL)) ==
          CHILD_STATUS);
}

SCENARIO(grandchildren_outlive_their_parents)
{
    enum {
        GENERATIONS = 4
    };
    int verdict[2];
    CHECK(pipe(verdict) == 0);
    data = map_far(GENERATIONS * PIECE, 1);
    pid_t child = fork();
    if (child != 0) {
        close(verdict[1]);
        CHECK(outcome_of(child) == 0 && read(verdict[0], &(char){0}, 1) == 1);
        CHECK(holds(data, GENERATIONS * PIECE, 1));
        return;
    }
    for (size_t i = 1; i < GENERATIONS; i++) {
        fill(data + i * PIECE, PIECE, 1 + i);
        send_far(data + i * PIECE, PIECE);
        if (fork() != 0)
            _exit(0);
    }
    for (size_t i = 0; i < GENERATIONS; i++)
        CHECK(holds(data + i * PIECE, PIECE, 1 + i));
    _exit(write(verdict[1], "", 1) != 1);
}

/* It gives the memory back, or making room for a child would arm the process. */
static void attach_unarmed(void)
{
    void *memory = mmap(NULL, 10 * MIB, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && munmap(memory, 10 * MIB) == 0);
}

/* An armed process would keep `data` from this child. */
static void check_unarmed(void)
{
    check_child_of(inline_syscall(SYS_fork, 0, 0, 0, 0, 0, 0));
}

static void check_that_a_child_is_paged(void)
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(holds(data, PIECE, 1));
        send_far(data, PIECE);
    }
    check_child_of(child);
}

SCENARIO(child_of_an_unattached_parent_is_paged)
{
    data = map_filled(PIECE, 1);
    check_that_a_child_is_paged();
}

SCENARIO(child_of_an_unarmed_parent_is_paged)
{
    attach_unarmed();
    data = map_filled(PIECE, 1);
    check_that_a_child_is_paged();
}

static void check_that_a_child_lacks(const uint8_t *withheld)
{
    pid_t child = fork();
    CHECK(child != 0 || !is_mapped(withheld));
    check_child_of(child);
}

SCENARIO(dontfork_from_before_arming_holds_before_and_after)
{
    attach_unarmed();
    data = map_filled(2 * PIECE, 1);
    uint8_t *withheld = data + PIECE;
    CHECK(madvise(withheld, PIECE, MADV_DONTFORK) == 0);
    check_that_a_child_lacks(withheld);
    check_unarmed();

    /* Twice, because each fork of an armed process lifts farpage's own advice and renews it. */
    send_far(data, 2 * PIECE);
    check_that_a_child_lacks(withheld);
    check_that_a_child_lacks(withheld);
    CHECK(madvise(withheld, PIECE, MADV_DOFORK) == 0);
    check_in_child(data, 2 * PIECE, 1);
}

static void map_across_arming_and_fork(void)
{
    static void *pieces[BUDGET_BYTES / PIECE];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        pieces[i] = mmap(NULL, PIECE, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        CHECK(pieces[i] != MAP_FAILED);
    }
    pid_t child = fork();
    for (size_t i = 0; child == 0 && i < COUNT_OF(pieces); i++)
        CHECK(is_mapped(pieces[i]));
    CHECK(child == 0 || outcome_of(child) == 0);
}

/* Once a job has paged, the reclaimer arms a growing process in between two of its calls. */
SCENARIO(mappings_made_during_arming_are_inherited)
{
    for (int round = 0; round < 300; round++) {
        pid_t child = fork();
        if (child == 0) {
            if (round == 0)
                map_far(PIECE, 1);
            map_across_arming_and_fork();
            _exit(0);
        }
        CHECK(outcome_of(child) == 0);
    }
}

static _Atomic bool resting;

static void *churn_heap(void *seed_as_pointer)
{
    uint64_t state = (uintptr_t)seed_as_pointer;
    FILE *sink = fopen("/dev/null", "w");
    CHECK(sink);
    while (!resting) {
        uint64_t seed = pattern_random(&state) | 1;
        size_t bytes = PAGE_BYTES << seed % 9;
        uint8_t *block = malloc(bytes);
        CHECK(block);
        fill(block, bytes, seed);
        uint8_t *larger = realloc(block, 3 * bytes);
        CHECK(larger && holds(larger, bytes, seed));
        free(larger);

        FILE *passing = fopen("/dev/null", "w");
        CHECK(passing && fprintf(sink, "%zu", bytes) > 0 && fclose(passing) == 0);
    }
    fclose(sink);
    return NULL;
}

SCENARIO(forks_beside_busy_threads)
{
    pthread_t threads[3];
    data = map_far(2 * BUDGET_BYTES, 1);
    for (uintptr_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, churn_heap, (void *)i) == 0);
    for (size_t offset = 0; offset < 2 * BUDGET_BYTES; offset += MIB) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(holds(data + offset, PIECE, seed_at(1, offset)));
            CHECK(malloc_trim(0) >= 0 && fflush(NULL) == 0); /* These walk arenas and files. */
            _exit(0);
        }
        CHECK(outcome_of(child) == 0 && holds(data + offset, MIB, seed_at(1, offset)));
    }
    resting = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static pthread_key_t keys[KEYS];
static pthread_barrier_t meeting;

static void *hold_keys(void *unused)
{
    for (size_t i = 0; i < KEYS; i++)
        CHECK(pthread_setspecific(keys[i], &keys[i]) == 0);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return unused;
}

/* Before any handler runs in the child, glibc resets files, arenas and other threads' keys. */
SCENARIO(glibc_touches_far_structures_in_the_child)
{
    pthread_t thread;
    FILE *file = tmpfile();
    CHECK(file && fputs("buffered", file) >= 0 && pthread_barrier_init(&meeting, NULL, 2) == 0);
    for (size_t i = 0; i < KEYS; i++)
        CHECK(pthread_key_create(&keys[i], NULL) == 0 && pthread_setspecific(keys[i], file) == 0);
    CHECK(pthread_create(&thread, NULL, hold_keys, NULL) == 0);
    pthread_barrier_wait(&meeting);
    press();
    send_far(file, 1);

    pid_t child = fork();
    char text[16];
    for (size_t i = 0; i < KEYS; i++)
        CHECK(pthread_getspecific(keys[i]) == file);
    if (child == 0) {
        CHECK(fseek(file, 0, SEEK_SET) == 0 && fgets(text, sizeof text, file));
        _exit(strcmp(text, "buffered") != 0);
    }
    CHECK(outcome_of(child) == 0);
    pthread_barrier_wait(&meeting);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void fork_with_far_frames(void)
{
    uint64_t frame[PIECE / 4 / sizeof(uint64_t)];
    fill(frame, sizeof frame, 2);
    send_far((uint8_t *)frame + 2 * PAGE_BYTES, PIECE / 8);
    check_in_child(frame, sizeof frame, 2);
}

static void *fork_from_thread(void *unused)
{
    volatile uint8_t below_the_local_top[PIECE / 2];
    below_the_local_top[0] = 0;
    fork_with_far_frames();
    return below_the_local_top[0] ? NULL : unused;
}

SCENARIO(fork_from_stacks_on_the_heap)
{
    ucontext_t fibre, origin;
    CHECK(getcontext(&fibre) == 0);
    fibre.uc_stack = (stack_t){.ss_sp = data = malloc(2 * PIECE), .ss_size = 2 * PIECE};
    fibre.uc_link = &origin;
    makecontext(&fibre, fork_with_far_frames, 0);
    CHECK(swapcontext(&origin, &fibre) == 0);

    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, data, 2 * PIECE) == 0);
    CHECK(pthread_create(&thread, &attributes, fork_from_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void read_data(void)
{
    CHECK(holds(data, PIECE, 1));
}

static void read_more_data(void)
{
    CHECK(holds(data + PIECE, PIECE, seed_at(1, PIECE)));
}

static void fork_in_handler(int signal)
{
    (void)signal;
    check_child_of(_Fork());
}

SCENARIO(fork_handlers_and_signal_handlers)
{
    data = map_far(2 * PIECE, 1);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    CHECK(pthread_atfork(read_data, read_more_data, read_more_data) == 0);
    check_child_of(fork());
}

SCENARIO(vfork_spawn_and_exec_read_far_arguments)
{
    char *script = (char *)map_filled(PIECE, 1);
    char *arguments[] = {"sh", "-c", memcpy(script, "exit 42", sizeof "exit 42"), NULL};
    send_far(script, PIECE);
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is tested. */
    pid_t child = vfork();
    if (child == 0) {
        execv("/bin/sh", arguments);
        _exit(1);
    }
    CHECK(outcome_of(child) == CHILD_STATUS);

    send_far(script, PIECE);
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) == 0);
    CHECK(outcome_of(child) == CHILD_STATUS);

    send_far(script, PIECE);
    if ((child = fork()) == 0)
        execlp("sh", "sh", "-c", script, NULL);
    CHECK(outcome_of(child) == CHILD_STATUS);
}

SCENARIO(exec_starts_afresh_and_a_failed_one_loses_nothing)
{
    data = map_far(PIECE, 1);
    CHECK(execl("/nonexistent", "nonexistent", NULL) == -1 && errno == ENOENT);
    read_data();
    CHECK(execl(program_invocation_name, program_invocation_name, "fork_is_a_snapshot", NULL) == 0);
}

SCENARIO(failed_forks_leave_nothing_behind)
{
    data = map_far(PIECE, 1);
    /* The pager reports the slots of a snapshot that stayed, as it ends. */
    for (int i = 0; i < 20; i++)
        CHECK(syscall(SYS_clone, CLONE_NEWNS | CLONE_FS, NULL, NULL, NULL, NULL) == -1 &&
              errno == EINVAL);
    check_child_of(fork());
    read_data();
}

SCENARIO(children_die_in_mid_fetch)
{
    data = map_far(BUDGET_BYTES, 1);
    for (int i = 0; i < 20; i++) {
        int started[2];
        CHECK(pipe(started) == 0);
        pid_t child = fork();
        if (child == 0) {
            CHECK(write(started[1], "", 1) == 1);
            for (;;)
                CHECK(holds(data, BUDGET_BYTES, 1));
        }
        /* Every other one is killed while it is still being attached. */
        CHECK(i % 2 == 0 || read(started[0], &(char){0}, 1) == 1);
        CHECK(child > 0 && kill(child, SIGKILL) == 0 && outcome_of(child) == -SIGKILL);
        close(started[0]);
        close(started[1]);
    }
    CHECK(holds(data, BUDGET_BYTES, 1));
}

static void check_inline_fork(void)
{
    pid_t child = (pid_t)inline_syscall(SYS_fork, 0, 0, 0, 0, 0, 0);
    if (child == 0)
        _exit(!holds(data, PIECE, 1));
    int outcome = outcome_of(child);
    CHECK(outcome == (is_native() ? 0 : -SIGSEGV));
}

SCENARIO(child_of_an_inline_fork_never_reads_zeros)
{
    data = map_far(PIECE, 1);
    check_inline_fork();
    check_child_of(fork());
    check_inline_fork();
    for (int i = 0; i < 10; i++) {
        CHECK(madvise(data, PIECE, MADV_DOFORK) == 0);
        check_inline_fork();
    }
    data = map_far(PIECE, 1);
    check_inline_fork();
    read_data();
}

SCENARIO(newborn_children_fork_at_once)
{
    data = map_far(PIECE, 1);
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            pid_t grandchild = fork();
            _exit(grandchild != 0 && (grandchild < 0 || outcome_of(grandchild) != 0));
        }
        CHECK(outcome_of(child) == 0);
    }
    read_data();
}

static _Atomic bool fork_has_begun;
static _Atomic bool signal_was_taken;

static void note_fork(void)
{
    fork_has_begun = true;
}

static void note_signal(int number)
{
    signal_was_taken = number == SIGUSR1;
}

static void *fork_and_check(void *unused)
{
    check_child_of(fork());
    return unused;
}

/* Runs inside fflush(NULL), which holds a lock that fork() takes after its last handler. */
static ssize_t await_the_forking_threads_signal(void *thread, const char *bytes, size_t count)
{
    (void)bytes;
    CHECK(pthread_create(thread, NULL, fork_and_check, NULL) == 0);
    while (!fork_has_begun)
        sched_yield();
    usleep(20000);
    CHECK(pthread_kill(*(pthread_t *)thread, SIGUSR1) == 0);
    while (!signal_was_taken)
        sched_yield();
    return (ssize_t)count;
}

/* A collector stops the world by signals, and may park a thread that holds one of libc's locks. */
SCENARIO(fork_takes_signals_while_it_waits_for_a_lock)
{
    data = map_far(PIECE, 1);
    pthread_t thread;
    FILE *stream = fopencookie(&thread, "w",
                               (cookie_io_functions_t){.write = await_the_forking_threads_signal});
    CHECK(stream && signal(SIGUSR1, note_signal) != SIG_ERR);
    CHECK(pthread_atfork(note_fork, NULL, NULL) == 0 && fputc('x', stream) == 'x');
    CHECK(fflush(NULL) == 0 && pthread_join(thread, NULL) == 0);
    read_data();
}
