/* What a program could notice of farpage, and what it may do to its own process. */

#include "scenario.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    CHILD_STATUS = 42
};

static uint8_t *data;

static size_t count_entries(const char *path)
{
    size_t count = 0;
    DIR *directory = opendir(path);
    CHECK(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static void check_still_paged(void)
{
    CHECK(holds(data, PIECE, 1));
    send_far(data, PIECE);
    check_in_child(data, PIECE, 1);
    CHECK(holds(data, PIECE, 1));
}

SCENARIO(no_stray_child_signal_or_descriptor)
{
    sigset_t signals;
    sigfillset(&signals);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0 && count_entries("/proc/self/task") == 1);
    size_t descriptors = count_entries("/proc/self/fd");
    data = map_far(PIECE, 1);
    CHECK(holds(data, PIECE, 1) && waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    CHECK(sigpending(&signals) == 0 && sigisemptyset(&signals));

    pid_t child = fork();
    CHECK(count_entries("/proc/self/fd") == descriptors);
    /* A thread that had it unblocked would die of this signal. */
    CHECK(kill(getpid(), SIGUSR1) == 0 && sigpending(&signals) == 0);
    CHECK(sigismember(&signals, SIGUSR1));
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int signal)
{
    (void)signal;
    signals_seen++;
}

SCENARIO(fork_keeps_the_signal_mask_and_the_sigsys_handler)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    CHECK(sigprocmask(SIG_SETMASK, &mask, NULL) == 0 && signal(SIGSYS, count_signal) != SIG_ERR);
    data = map_far(PIECE, 1);
    pid_t child = fork();
    CHECK(signals_seen == 0 && raise(SIGSYS) == 0 && signals_seen == 1);
    CHECK(sigprocmask(SIG_SETMASK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR2));
    CHECK(!sigismember(&mask, SIGUSR1) && holds(data, PIECE, 1));
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}

SCENARIO(errno_and_the_edges_of_malloc)
{
    CHECK(errno_at_main == 0);
    errno = EDOM;
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): it is what is tested. */
    void *empty = malloc(0);
    void *large = malloc(2 * BUDGET_BYTES);
    data = map_far(PIECE, 1);
    CHECK(empty && large && holds(data, PIECE, 1));
    free(large);
    free(empty);
    check_in_child(data, PIECE, 1);
    CHECK(errno == EDOM);

    volatile size_t impossible = SIZE_MAX / 2;
    CHECK(!malloc(impossible) && errno == ENOMEM && !calloc(impossible, 4));
    CHECK(posix_memalign(&large, 3, 1) == EINVAL);
}

SCENARIO(closing_every_descriptor)
{
    data = map_far(PIECE, 1);
    pid_t child = fork();
    if (child == 0) {
        CHECK(close_range(0, ~0U, 0) == 0);
        check_still_paged();
        _exit(open("/dev/null", O_RDONLY) == 0 ? CHILD_STATUS : 1);
    }
    CHECK(outcome_of(child) == CHILD_STATUS && close_range(STDERR_FILENO + 1, ~0U, 0) == 0);
    check_still_paged();
}

SCENARIO(closing_every_descriptor_before_being_paged)
{
    CHECK(close_range(0, ~0U, 0) == 0);
    data = map_far(PIECE, 1);
    check_still_paged();
}

SCENARIO(fork_with_no_descriptor_to_spare)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 16;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        ;
    data = map_far(PIECE, 1);
    pid_t child = fork();
    CHECK(child >= 0 && holds(data, PIECE, 1));
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 16);
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}

SCENARIO(closed_pipe_reaches_its_reader)
{
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    data = map_far(PIECE, 1);
    CHECK(close(ends[1]) == 0 && read(ends[0], data, 1) == 0 && holds(data, PIECE, 1));
}

static void *outlive_main_thread(void *main_thread)
{
    CHECK(pthread_join(*(pthread_t *)main_thread, NULL) == 0);
    data = data ? data : map_far(PIECE, 1);
    check_still_paged();
    return NULL;
}

__attribute__((noreturn)) static void end_main_thread(void)
{
    static pthread_t main_thread;
    pthread_t other;
    main_thread = pthread_self();
    CHECK(pthread_create(&other, NULL, outlive_main_thread, &main_thread) == 0);
    pthread_exit(NULL);
}

SCENARIO(main_thread_exits_first)
{
    data = map_far(PIECE, 1);
    end_main_thread();
}

SCENARIO(main_thread_exits_before_the_process_is_paged)
{
    end_main_thread();
}

SCENARIO(last_thread_makes_a_bare_exit_call)
{
    data = map_far(PIECE, 1);
    for (int way = 0; way < 2; way++) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(holds(data, PIECE, 1));
            if (way == 0)
                syscall(SYS_exit, CHILD_STATUS);
            inline_syscall(SYS_exit, CHILD_STATUS, 0, 0, 0, 0, 0);
        }
        CHECK(outcome_of(child) == CHILD_STATUS);
    }
}

SCENARIO(new_user_namespace_before_being_paged)
{
    data = map_filled(PIECE, 1);
    int result = unshare(CLONE_NEWUSER);
    if (result != 0 && is_native())
        scenario_skip("user namespaces are not allowed here");
    CHECK(result == 0);
    send_far(data, PIECE);
    check_still_paged();
}

static void enter_namespaces(int flags)
{
    data = map_far(PIECE, 1);
    int result = unshare(flags);
    if (result != 0 && is_native())
        scenario_skip("user namespaces are not allowed here");
    CHECK(result == 0);
}

SCENARIO(new_user_and_process_namespaces_while_being_paged)
{
    enter_namespaces(CLONE_NEWUSER | CLONE_NEWPID);
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1 || !holds(data, PIECE, 1));
    CHECK(outcome_of(child) == 0 && holds(data, PIECE, 1));
    send_far(data, PIECE);
}

SCENARIO(mount_namespace_is_entered_while_being_paged)
{
    enter_namespaces(CLONE_NEWUSER | CLONE_NEWNS);
    size_t descriptors = count_entries("/proc/self/fd");
    int file = open("/proc/self/ns/mnt", O_RDONLY);
    CHECK(syscall(SYS_setns, file, CLONE_NEWNS) == 0 && close(file) == 0);
    CHECK(count_entries("/proc/self/fd") == descriptors);
    check_still_paged();
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

SCENARIO(programs_own_thread_still_forbids_unshare)
{
    pthread_t thread;
    data = map_far(PIECE, 1);
    CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
    CHECK(unshare(CLONE_THREAD) == -1 && errno == EINVAL);
    check_still_paged();
}

SCENARIO(agent_is_not_pinned_with_the_thread_that_starts_it)
{
    cpu_set_t all;
    cpu_set_t one;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    if (CPU_COUNT(&all) < 2)
        scenario_skip("there is only one CPU");
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    data = map_far(PIECE, 1);
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        cpu_set_t cpus;
        CHECK(sched_getaffinity(thread, sizeof cpus, &cpus) == 0);
        CHECK(CPU_EQUAL(&cpus, thread == 0 || thread == getpid() ? &one : &all));
    }
    closedir(threads);
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* It kills for any call but those of glibc's malloc and fork, getpid and rt_sigprocmask. */
SCENARIO(strict_seccomp_filter_in_a_small_process)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(getrandom),
        ALLOW(clone),
        ALLOW(set_robust_list),
        ALLOW(rt_sigprocmask),
        ALLOW(getpid),
        ALLOW(wait4),
        ALLOW(write),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    pid_t child = fork();
    if (child == 0) {
        struct sock_fprog filter = {COUNT_OF(rules), rules};
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
        uint8_t *block = malloc(KIB);
        fill(block, KIB, 1);
        CHECK((data = realloc(block, MIB)) && (block = realloc(data, 2 * MIB)));
        check_in_child(block, KIB, 1);
        free(block);
        exit(CHILD_STATUS);
    }
    CHECK(outcome_of(child) == CHILD_STATUS);
    data = map_far(PIECE, 1);
    CHECK(holds(data, PIECE, 1));
}

/* The agent takes pages out with ioctl(), so none would leave if the filter bound it too. */
SCENARIO(seccomp_filter_after_attachment_spares_the_agent)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    data = map_far(PIECE, 1);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    CHECK(ioctl(-1, FIONCLEX) == -1 && errno == EPERM);
    CHECK(holds(data, PIECE, 1));
    fill(data, PIECE, 2);
    send_far(data, PIECE);
    CHECK(holds(data, PIECE, 2));
}

SCENARIO(stopped_process_does_not_stall_the_job)
{
    data = map_far(PIECE, 1);
    pid_t child = fork();
    if (child == 0) {
        uint8_t *own = map_filled(2 * BUDGET_BYTES, 2);
        raise(SIGSTOP);
        _exit(!holds(own, 2 * BUDGET_BYTES, 2));
    }
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    check_still_paged();
    CHECK(kill(child, SIGCONT) == 0 && outcome_of(child) == 0);
}

/* The plug-in's calls go straight to glibc, past the shim. */
SCENARIO(deepbind_plugin_trades_blocks_with_the_program)
{
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin);
    void *(*resize)(void *, size_t) = (void *(*)(void *, size_t))dlsym(plugin, "plugin_resize");
    for (size_t bytes = 64; bytes <= 4 * MIB; bytes *= 256) {
        uint8_t *ours = malloc(bytes);
        uint8_t *theirs = resize(NULL, bytes);
        CHECK(ours && theirs);
        fill(ours, bytes, 1);
        fill(theirs, bytes, 2);
        send_far(ours, bytes);
        CHECK((ours = resize(ours, 3 * bytes)) && holds(ours, bytes, 1));
        uint8_t *larger = realloc(theirs, 3 * bytes);
        CHECK(larger && holds(larger, bytes, 2));
        free(larger);
        CHECK(!resize(ours, 0));
    }
}
