/*
 * Inline calls by other threads between the pager's snapshot and the clone. A seccomp filter holds
 * the clone back until they are made. They touch no paged memory, since none is served meanwhile.
 */

#include "scenario.h"

#include "contract/kernel_abi.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/shm.h>

static uint8_t *memory; /* Three pieces, of which the calls change the middle one. */
static uint8_t *middle, *elsewhere;
static int segment;

static _Atomic int listener = -1, remap_listener = -1;
static _Atomic int threads_ready;
static _Atomic bool clone_is_held;
static void (*blocking_call)(void), (*calls)(void);

static void await_start(void)
{
    threads_ready++;
    while (listener < 0)
        sched_yield();
}

static void *make_blocking_call(void *unused)
{
    await_start();
    while (!clone_is_held)
        sched_yield();
    if (blocking_call)
        blocking_call();
    return unused;
}

static void *make_calls(void *unused)
{
    static struct seccomp_notif notice;
    await_start();
    CHECK(ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0);
    clone_is_held = true;
    calls();
    struct seccomp_notif_resp go_on = {notice.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    CHECK(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on) == 0);
    return unused;
}

/* Unless the first argument has CLONE_VM, which no page's address has. */
static void hold_back(uint32_t number, _Atomic int *opened)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_VM, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(program), program};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    long result = inline_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                 SECCOMP_FILTER_FLAG_NEW_LISTENER, (long)&filter, 0, 0, 0);
    if (result < 0)
        scenario_skip("no seccomp listener is to be had");
    *opened = (int)result;
}

static void prepare(void)
{
    memory = map_far(3 * PIECE, 1);
    middle = memory + PIECE;
    elsewhere = mmap(NULL, PIECE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* Static stacks are not paged. */
static void start_thread(void *(*routine)(void *))
{
    static alignas(PAGE_BYTES) uint8_t stacks[3][MIB];
    static size_t used;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks[used++], MIB);
    CHECK(pthread_create(&(pthread_t){0}, &attributes, routine, NULL) == 0);
}

/* Returns in the child alone, once it has found the outer pieces as they were. */
static void fork_during(void (*made)(void))
{
    calls = made;
    start_thread(make_blocking_call);
    start_thread(make_calls);
    while (threads_ready < 2)
        sched_yield();
    hold_back(SYS_clone, &listener);
    pid_t child = fork();
    if (child != 0)
        _exit(outcome_of(child) != 0);
    CHECK(holds(memory, PIECE, 1) && holds(middle + PIECE, PIECE, seed_at(1, 2 * PIECE)));
}

static long advise_middle(size_t bytes, int advice)
{
    return inline_syscall(SYS_madvise, (long)middle, (long)bytes, advice, 0, 0, 0);
}

static void prepare_for_guards(void)
{
    prepare();
    if (advise_middle(0, MADV_GUARD_INSTALL) != 0)
        scenario_skip("the kernel has no guard regions");
}

static void install_guard(void)
{
    CHECK(advise_middle(PIECE, MADV_GUARD_INSTALL) == 0);
}

SCENARIO(guard_comes_before_the_clone)
{
    prepare_for_guards();
    fork_during(install_guard);
    CHECK(madvise(middle, PIECE, MADV_GUARD_REMOVE) == 0 && is_zero(middle, PIECE));
}

static void install_and_remove_guard(void)
{
    install_guard();
    CHECK(advise_middle(PIECE, MADV_GUARD_REMOVE) == 0);
}

SCENARIO(doubt_over_a_guard_that_comes_and_goes)
{
    prepare_for_guards();
    fork_during(install_and_remove_guard);
    CHECK(is_zero(middle, PIECE));
}

static void replace_without_event(void)
{
    CHECK(inline_syscall(SYS_shmat, segment, (long)middle, SHM_REMAP, 0, 0, 0) == (long)middle);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    CHECK(inline_syscall(SYS_mmap, (long)middle, PIECE, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED,
                         -1, 0) == (long)middle);
}

SCENARIO(new_mapping_comes_by_way_of_a_segment)
{
    prepare();
    segment = shmget(IPC_PRIVATE, PIECE, 0600);
    fork_during(replace_without_event);
    CHECK(is_zero(middle, PIECE));
}

static void grow_over_middle(void)
{
    while (is_mapped(middle))
        sched_yield();
    CHECK(inline_syscall(SYS_mremap, (long)memory, PIECE, 2 * PIECE, 0, 0, 0) == (long)memory);
}

static void move_middle(void)
{
    inline_syscall(SYS_mremap, (long)middle, PIECE, PIECE, MREMAP_MAYMOVE | MREMAP_FIXED,
                   (long)elsewhere, 0);
}

SCENARIO(neighbour_grows_over_a_place_just_moved_from)
{
    prepare();
    blocking_call = move_middle;
    fork_during(grow_over_middle);
    CHECK(is_zero(middle, PIECE) && holds(elsewhere, PIECE, seed_at(1, PIECE)));
}

static void unmap_middle(void)
{
    inline_syscall(SYS_munmap, (long)middle, PIECE, 0, 0, 0, 0);
}

SCENARIO(doubt_over_growth_over_a_place_just_unmapped)
{
    prepare();
    blocking_call = unmap_middle;
    fork_during(grow_over_middle);
    CHECK(is_zero(middle, PIECE));
}

static void *remap_in_libc(void *unused)
{
    hold_back(SYS_mremap, &remap_listener);
    CHECK(mremap(elsewhere, PIECE, PIECE, 0) == elsewhere);
    return unused;
}

SCENARIO(doubt_over_growth_while_libc_is_in_another_remap)
{
    prepare();
    start_thread(remap_in_libc);
    while (remap_listener < 0)
        sched_yield();
    CHECK(ioctl(remap_listener, SECCOMP_IOCTL_NOTIF_RECV, &(struct seccomp_notif){0}) == 0);
    blocking_call = unmap_middle;
    fork_during(grow_over_middle);
    CHECK(is_zero(middle, PIECE));
}

SCENARIO(child_that_shares_descriptors_is_killed_at_birth)
{
    prepare();
    for (int round = 0; round < 20; round++) {
        pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, NULL);
        if (child == 0)
            _exit(pause());
        CHECK(child > 0 && kill(child, SIGKILL) == 0 && outcome_of(child) == -SIGKILL);
    }
    CHECK(holds(memory, 3 * PIECE, 1));
}

/* Making room for the child finds that the victims have gone, and no fault follows. */
SCENARIO(segment_replaces_the_pages_that_a_fork_would_evict)
{
    press();
    uint8_t *replaced = map_filled(BUDGET_BYTES / 4, 1);
    uint8_t *kept = map_filled(BUDGET_BYTES / 2, 2);
    segment = shmget(IPC_PRIVATE, BUDGET_BYTES / 4, 0600);
    CHECK(inline_syscall(SYS_shmat, segment, (long)replaced, SHM_REMAP, 0, 0, 0) == (long)replaced);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    check_in_child(kept, BUDGET_BYTES / 2, 2);
}

/* The forking thread's own calls come after the clone, however late the pager is. */
SCENARIO(guard_comes_and_goes_right_after_the_fork)
{
    prepare_for_guards();
    for (int round = 0; round < 20; round++) {
        fill(middle, PIECE, 2);
        send_far(middle, PIECE);
        pid_t child = fork();
        if (child == 0)
            _exit(!holds(middle, PIECE, 2));
        install_and_remove_guard();
        CHECK(outcome_of(child) == 0 && is_zero(middle, PIECE));
    }
}
