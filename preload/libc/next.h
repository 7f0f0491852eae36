#pragma once

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* Programs still call sigset(). */

/* A function that the shim puts in front of libc's. */
#define HOOK __attribute__((visibility("default")))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a function. */
#define ALSO_AS(name, original) HOOK __typeof__(original) name __attribute__((alias(#original)))

/* A raw system call's result, as libc returns it. */
static inline long hook_result(long result)
{
    const long last_errno = 4095;
    if (result >= 0 || result < -last_errno)
        return result;
    errno = (int)-result;
    return -1;
}

/* libc exports these and declares them nowhere. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);
void *__sbrk(intptr_t increment);
int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
ssize_t __read_chk(int file, void *buffer, size_t bytes, size_t room);
ssize_t __pread_chk(int file, void *buffer, size_t bytes, off_t offset, size_t room);
int capset(void *header, const void *data);

/* clang-format off */
#define NEXT_FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(free) X(memalign) X(aligned_alloc) X(posix_memalign) \
    X(valloc) X(pvalloc) X(mallopt) X(brk) X(sbrk) X(__sbrk) \
    X(mmap) X(munmap) X(mremap) X(mprotect) X(pkey_mprotect) X(madvise) X(shmat) X(shmdt) \
    X(__register_atfork) X(_Fork) X(clone) X(pthread_create) X(pthread_mutex_init) \
    X(execve) X(execveat) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) \
    X(system) X(popen) \
    X(setuid) X(setgid) X(seteuid) X(setegid) X(setreuid) X(setregid) X(setresuid) X(setresgid) \
    X(setgroups) X(initgroups) X(capset) X(prctl) X(open) X(__open_2) X(openat) X(__openat_2) \
    X(fopen) X(read) X(__read_chk) X(write) X(pread) X(__pread_chk) X(pwrite) X(readv) X(writev) \
    X(preadv) X(pwritev) X(preadv2) X(pwritev2) \
    X(chdir) X(fchdir) X(chroot) X(prlimit) X(pclose) \
    X(waitpid) X(wait4) X(waitid) X(sigaction) X(signal) X(sysv_signal) X(sigset) X(sigaltstack)
/* clang-format on */

/* What each hook would be without the shim. */
struct next_functions {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define DECLARE_NEXT(name) __typeof__(name) *name;
    NEXT_FUNCTIONS(DECLARE_NEXT)
    bool malloc_is_glibcs;
    uintptr_t first_break;
};

extern struct next_functions next_functions;
extern _Atomic bool next_is_resolved;
void next_resolve(void);

/* Other libraries' constructors call hooks before the shim's own has run. */
static inline const struct next_functions *next(void)
{
    if (__builtin_expect(!atomic_load_explicit(&next_is_resolved, memory_order_acquire), 0))
        next_resolve();
    return &next_functions;
}
