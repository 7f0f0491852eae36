/*
 * Fills more memory than its budget, and then takes the steps that its arguments name, the last of
 * which crashes. The file `where` gets the memory's address and the process's id.
 */

#include "filling.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

static uint8_t *memory;
static volatile sig_atomic_t handled;
static int where;
/* For gdb. */
static volatile long *volatile far_value;

static void leave_word(void)
{
    CHECK(lseek(where, 0, SEEK_SET) == 0 && ftruncate(where, 0) == 0);
    dprintf(where, "%p %d\n", (void *)memory, getpid());
}

static void fill(void)
{
    far_value = malloc(MIB);
    *far_value = 271828;
    memory = mmap(NULL, FILLING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    for (uint64_t page = 0; page < FILLING_PAGES; page++)
        pattern_fill(memory + page * PAGE_BYTES, PAGE_BYTES, filling_seed(page));
    unsigned char present;
    CHECK(mincore((void *)page_floor((uintptr_t)far_value), PAGE_BYTES, &present) == 0);
    CHECK(!(present & 1));
}

__attribute__((noinline)) static void *write_to_null(void *null)
{
    *(volatile int *)null = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int overflow(int depth)
{
    volatile char frame[PAGE_BYTES];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void *overflow_thread(void *unused)
{
    overflow(0);
    return unused;
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *scan(void *start)
{
    block_signals();
    for (uint64_t page = (uintptr_t)start;; page++)
        (void)*(volatile uint8_t *)(memory + page % FILLING_PAGES * PAGE_BYTES);
    return NULL;
}

/* Pages are on their way in and out at the crash. */
static void start_scanning(void)
{
    pthread_t thread;
    for (uintptr_t i = 0; i < 3; i++)
        CHECK(pthread_create(&thread, NULL, scan, (void *)(i * FILLING_PAGES / 3)) == 0);
    for (uint64_t page = 0; page < FILLING_PAGES / 8; page += 3)
        (void)*(volatile uint8_t *)(memory + page * PAGE_BYTES);
}

static void run_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    pthread_join(thread, NULL);
}

static void note(int signal)
{
    handled = signal;
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void handle(int signal, sighandler_t handler, int flags)
{
    CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
}

static void check_actions(void)
{
    struct sigaction action;
    stack_t stack;
    CHECK(sigaction(SIGFPE, NULL, &action) == 0);
    CHECK(action.sa_handler == SIG_DFL && action.sa_flags == 0);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    handle(SIGFPE, note, (int)SA_RESETHAND);
    CHECK(sigaction(SIGFPE, NULL, &action) == 0 && action.sa_handler == note);
    CHECK((action.sa_flags & SA_RESETHAND) && !(action.sa_flags & SA_SIGINFO));
    CHECK(raise(SIGFPE) == 0 && handled == SIGFPE);
    CHECK(signal(SIGFPE, SIG_IGN) == SIG_DFL && raise(SIGFPE) == 0);
    CHECK(signal(SIGABRT, note) == SIG_DFL && raise(SIGABRT) == 0 && handled == SIGABRT);
    CHECK(signal(SIGABRT, SIG_DFL) == note);
}

/* Whatever the shim does with it, the program and its children have their own. */
static void check_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY);
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){512 * MIB, RLIM_INFINITY}) == 0);
    CHECK(getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_cur == 512 * MIB);
    /* NOLINTNEXTLINE(cert-env33-c): the shell is the child under test. */
    CHECK(system("grep -q '^Max core file size  *536870912 ' /proc/self/limits") == 0);
}

static void *run_long_shell(void *unused)
{
    /* NOLINTNEXTLINE(cert-env33-c): the call is under test. */
    CHECK(system("touch shell.began && exec sleep 600") == 0);
    return unused;
}

static void cancel_shell(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_long_shell, NULL) == 0);
    while (access("shell.began", F_OK) != 0)
        usleep(1000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

/* The parent becomes the rest of the command the moment that it sees the child's exit. */
static void fork_and_wait(char **steps)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        leave_word();
        return;
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    while (*steps && strcmp(*steps++, "--") != 0)
        ;
    if (*steps)
        execvp(*steps, steps);
    _exit(*steps ? 1 : 0);
}

static void await_resumption(void)
{
    int file = open("crasher.paused", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(dprintf(file, "%d\n", getpid()) > 0);
    while (access("crasher.resume", F_OK) != 0)
        usleep(1000);
}

/* Beneath the stack, so that the kernel is still dumping it when it has passed the heap. */
static void prolong_dump(void)
{
    uint64_t bytes = 4 * FILLING_BYTES;
    void *place = (void *)page_floor((uintptr_t)&bytes - 64 * MIB - bytes);
    CHECK(mmap(place, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) !=
          MAP_FAILED);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* It has no hook's help, and does not return while the pager is frozen. */
static void move_inline(void)
{
    pthread_t signal_taker;
    CHECK(pthread_create(&signal_taker, NULL, idle, NULL) == 0);
    block_signals();
    uint8_t *from = memory;
    memory = (uint8_t *)(1024 * GIB);
    leave_word();
    register long flags __asm__("r10") = MREMAP_MAYMOVE | MREMAP_FIXED;
    register void *to __asm__("r8") = memory;
    long result = SYS_mremap;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(from), "S"(FILLING_BYTES), "d"(FILLING_BYTES), "r"(flags), "r"(to)
                     : "rcx", "r11", "memory");
}

static void take_step(char **steps)
{
#define STEP(name) else if (strcmp(*steps, name) == 0)
    /* clang-format off */
    if (strcmp(*steps, "abort") == 0) abort();
    STEP("segv") write_to_null(NULL);
    STEP("segv-in-thread") run_thread(write_to_null);
    STEP("overflow") overflow(0);
    STEP("overflow-in-thread") run_thread(overflow_thread);
    STEP("pause") await_resumption();
    STEP("prolong-dump") prolong_dump();
    STEP("read") CHECK(pattern_holds(memory, PAGE_BYTES, filling_seed(0)));
    STEP("move-inline") move_inline();
    STEP("scan") start_scanning();
    STEP("fork") fork_and_wait(steps);
    STEP("chdir") CHECK(chdir("elsewhere") == 0);
    STEP("allow") CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){-1UL, -1UL}) == 0);
    STEP("undumpable") CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    STEP("cancel-shell") cancel_shell();
    STEP("opt-out") CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){1, -1UL}) == 0);
    STEP("block") block_signals();
    STEP("check-limit") check_limit();
    STEP("check-actions") check_actions();
    STEP("raising-handler") handle(SIGSEGV, raise_again, 0);
    STEP("one-shot-handler") handle(SIGSEGV, note, (int)SA_RESETHAND);
    STEP("returning-handler") handle(SIGABRT, note, 0);
    else CHECK(!"a known step");
    /* clang-format on */
}

int main(int argc, char **argv)
{
    where = open("where", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    fill();
    leave_word();
    for (int i = 1; i < argc; i++)
        take_step(argv + i);
    return 0;
}
