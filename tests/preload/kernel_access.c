/* The kernel reads, writes and pins far memory on the program's behalf. */

#include "scenario.h"

#include <fcntl.h>
#include <liburing.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/uio.h>

static void copy_through_file(int file)
{
    uint8_t *memory = map_far(2 * PIECE, 1);
    CHECK(pwrite(file, memory, PIECE, 0) == PIECE);
    CHECK(pread(file, memory + PIECE, PIECE, 0) == PIECE);
    send_far(memory, 2 * PIECE);
    CHECK(holds(memory, PIECE, 1) && holds(memory + PIECE, PIECE, 1));
}

SCENARIO(file_buffers)
{
    copy_through_file(open("data", O_RDWR | O_CREAT, 0600));
}

SCENARIO(direct_io)
{
    int file = open("data", O_RDWR | O_CREAT | O_DIRECT, 0600);
    if (file < 0 && errno == EINVAL)
        scenario_skip("this file system has no O_DIRECT");
    copy_through_file(file);
}

SCENARIO(socket_pipe_and_process_buffers)
{
    enum {
        BYTES = 8 * PAGE_BYTES
    };
    int sockets[2], ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && pipe(ends) == 0);
    uint8_t *memory = map_far(6 * MIB, 1);
    struct iovec parts[6];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (struct iovec){memory + i * MIB, BYTES};
    CHECK(writev(sockets[0], &parts[0], 1) == BYTES && readv(sockets[1], &parts[1], 1) == BYTES);
    CHECK(process_vm_readv(getpid(), &parts[3], 1, &parts[2], 1, 0) == BYTES);
    CHECK(vmsplice(ends[1], &parts[4], 1, 0) == BYTES);
    press();
    CHECK(readv(ends[0], &parts[5], 1) == BYTES);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        CHECK(holds(parts[i].iov_base, BYTES, seed_at(1, i / 2 * 2 * MIB)));
}

static int complete(struct io_uring *ring)
{
    struct io_uring_cqe *completion;
    CHECK(io_uring_submit(ring) == 1 && io_uring_wait_cqe(ring, &completion) == 0);
    int result = completion->res;
    io_uring_cqe_seen(ring, completion);
    return result;
}

SCENARIO(pages_pinned_by_io_uring)
{
    struct io_uring ring;
    if (io_uring_queue_init(4, &ring, 0) < 0)
        scenario_skip("io_uring is not allowed here");
    int file = open("data", O_RDWR | O_CREAT, 0600);
    uint8_t *memory = map_far(2 * PIECE, 1);
    CHECK(io_uring_register_buffers(&ring, &(struct iovec){memory, PIECE}, 1) == 0);
    press();
    check_in_child(memory, 2 * PIECE, 1);

    /* If a page had been replaced, the ring and the program would see different ones. */
    fill(memory, PIECE / 2, 2);
    io_uring_prep_write_fixed(io_uring_get_sqe(&ring), file, memory, PIECE / 2, 0, 0);
    CHECK(complete(&ring) == PIECE / 2);
    io_uring_prep_read_fixed(io_uring_get_sqe(&ring), file, memory + PIECE / 2, PIECE / 2, 0, 0);
    CHECK(complete(&ring) == PIECE / 2 && holds(memory + PIECE / 2, PIECE / 2, 2));
    io_uring_prep_read(io_uring_get_sqe(&ring), file, memory + PIECE, PIECE / 2, 0);
    CHECK(complete(&ring) == PIECE / 2 && holds(memory + PIECE, PIECE / 2, 2));

    CHECK(io_uring_unregister_buffers(&ring) == 0);
    send_far(memory, PIECE);
    CHECK(holds(memory, PIECE / 2, 2));
}

static void *wait_for_word(void *word)
{
    while (*(_Atomic uint32_t *)word == 1)
        CHECK(syscall(SYS_futex, word, FUTEX_WAIT, 1, NULL) == 0 || errno == EAGAIN);
    return NULL;
}

SCENARIO(futexes)
{
    uint32_t *words = (uint32_t *)map_filled(3 * MIB, 1);
    uint32_t *awaited = words, *operand = words + MIB / 4, *lock = words + 2 * MIB / 4;
    *awaited = 1;
    *operand = 5;
    *lock = 0;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, wait_for_word, awaited) == 0);
    send_far(words, 3 * MIB);

    CHECK(syscall(SYS_futex, lock, FUTEX_LOCK_PI_PRIVATE, 0, NULL) == 0);
    CHECK(*lock == (uint32_t)gettid());
    CHECK(syscall(SYS_futex, lock + 1, FUTEX_WAKE_OP_PRIVATE, 1, 1, operand,
                  FUTEX_OP(FUTEX_OP_ADD, 2, FUTEX_OP_CMP_EQ, 0)) == 0);
    CHECK(*operand == 7);
    *(_Atomic uint32_t *)awaited = 2;
    CHECK(syscall(SYS_futex, awaited, FUTEX_WAKE, 1) >= 0 && pthread_join(thread, NULL) == 0);
}

static pthread_mutex_t *make_mutex(int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t *mutex = (pthread_mutex_t *)map_filled(PIECE, 1);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);
    return mutex;
}

static void *lock_and_exit(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    send_far((uint8_t *)mutex + PAGE_BYTES, PIECE - PAGE_BYTES);
    return NULL;
}

SCENARIO(owner_of_a_robust_mutex_exits)
{
    /* Made before the process is paged, and after. */
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        pthread_mutex_t *mutex = make_mutex(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
        CHECK(pthread_create(&thread, NULL, lock_and_exit, mutex) == 0);
        CHECK(pthread_join(thread, NULL) == 0 && pthread_mutex_trylock(mutex) == EOWNERDEAD);
    }
}

static void *lock_and_unlock(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
    return NULL;
}

SCENARIO(contended_priority_inheritance_mutex)
{
    pthread_t thread;
    pthread_mutex_t *mutex = make_mutex(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    CHECK(pthread_mutex_lock(mutex) == 0);
    CHECK(pthread_create(&thread, NULL, lock_and_unlock, mutex) == 0);
    send_far((uint8_t *)mutex + PAGE_BYTES, PIECE - PAGE_BYTES);
    CHECK(pthread_mutex_unlock(mutex) == 0 && pthread_join(thread, NULL) == 0);
}

static void *use_deep_frame(void *unused)
{
    uint64_t frame[PIECE / sizeof(uint64_t)];
    fill(frame, sizeof frame, 2);
    send_far((uint8_t *)frame + 2 * PAGE_BYTES, PIECE / 2);
    CHECK(holds(frame, sizeof frame, 2));
    press();
    return unused;
}

static volatile sig_atomic_t handled;

static void handle_on_own_stack(int signal)
{
    use_deep_frame(NULL);
    handled = signal;
}

SCENARIO(signal_stack_on_the_heap)
{
    stack_t stack = {.ss_sp = map_far(2 * PIECE, 1), .ss_size = 2 * PIECE};
    struct sigaction action = {.sa_handler = handle_on_own_stack, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0 && handled == SIGUSR1);
}

SCENARIO(thread_stack_on_the_heap)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, map_far(2 * PIECE, 1), 2 * PIECE) == 0);
    CHECK(pthread_create(&thread, &attributes, use_deep_frame, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static int wait_for_byte(void *descriptor)
{
    return inline_syscall(SYS_read, *(int *)descriptor, (long)&(char){0}, 1, 0, 0, 0) != 1;
}

SCENARIO(exit_clears_the_id_that_clone_was_given)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    uint8_t *memory = map_filled(PIECE, 1);
    pid_t child = clone(wait_for_byte, memory + PIECE, CLONE_VM | CLONE_CHILD_CLEARTID, ends, NULL,
                        NULL, memory);
    send_far(memory + PAGE_BYTES, PIECE / 2);
    CHECK(write(ends[1], "", 1) == 1 && outcome_of(child) == 0 && *(pid_t *)memory == 0);
}
