/* The shim's start and end, and hooks on the ways to make a process or a thread. */

#include "attach/attachment.h"
#include "attach/fork.h"
#include "attach/join/membership.h"
#include "contract/raw.h"
#include "coredump/signal_stack.h"
#include "exit_sample.h"
#include "libc/next.h"

#include <stdarg.h>

/* Where glibc keeps a thread's descriptor, which the kernel writes when no fault can be served. */
#define THREAD_STACK_TOP_BYTES (64 * KIB)

static void end_fork_in_parent(void)
{
    fork_end(false);
}

static void end_fork_in_child(void)
{
    fork_end(true);
}

/* As the first to register, these run closest to the clone. */
static void register_fork_handlers(void)
{
    static _Atomic bool registered;
    if (!atomic_exchange(&registered, true))
        next()->__register_atfork(fork_begin, end_fork_in_parent, end_fork_in_child, NULL);
}

HOOK int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                           void *dso)
{
    register_fork_handlers();
    return next()->__register_atfork(prepare, parent, child, dso);
}

/* A filter that the process inherits may kill it for any call, and joining maps the marks. */
__attribute__((constructor(101))) static void join_first(void)
{
    int saved_errno = errno;
    membership_join();
    errno = saved_errno;
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    register_fork_handlers();
    attachment_begin();
    /* No signal from inside a container stops its first process, so only an agent can. */
    const struct ticket *ticket = membership_join();
    if (ticket && ticket->starter_kind == STARTER_PROGRAM && ticket->starter.pid == 1 &&
        raw_syscall(SYS_getpid) == 1)
        attachment_hurry();
    exit_sample_find_static_data();
    errno = saved_errno;
}

__attribute__((destructor)) static void end(void)
{
    exit_sample_request();
    membership_leave();
}

/* AddressSanitizer refuses to start behind another preloaded library, unless told this. */
HOOK const char *__asan_default_options(void);
HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

HOOK pid_t _Fork(void)
{
    const struct next_functions *real = next();
    fork_begin();
    pid_t child = real->_Fork();
    fork_end(child == 0);
    return child;
}

static void keep_local(uintptr_t start, uintptr_t end)
{
    attachment_tell(REQUEST_PIN, (struct range){start, end});
    if (attachment_is_armed())
        raw_syscall(SYS_madvise, page_floor(start), end - page_floor(start), MADV_POPULATE_READ);
}

struct child_start {
    int (*function)(void *);
    void *argument;
    bool has_own_tls;
};

static int start_child(void *argument)
{
    const struct child_start *child = argument;
    if (!child->has_own_tls)
        fork_end(true);
    int status = child->function(child->argument);
    attachment_delegate(agent_exit_if_last, &(struct thread_exit){status, true});
    return status;
}

HOOK int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);

    const struct next_functions *real = next();
    if ((flags & CLONE_VM) && (flags & CLONE_CHILD_CLEARTID))
        keep_local((uintptr_t)child_tid, (uintptr_t)(child_tid + 1));
    if ((flags & CLONE_VM) || !function)
        return real->clone(function, stack, flags, argument, parent_tid, tls, child_tid);
    struct child_start child = {function, argument, (flags & CLONE_SETTLS) != 0};
    fork_begin();
    int result = real->clone(start_child, stack, flags, &child, parent_tid, tls, child_tid);
    fork_end(false);
    return result;
}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*routine)(void *), void *argument)
{
    void *stack;
    size_t size;
    /* With no stack of the program's own, the address and the size add up to 0. */
    if (attributes && pthread_attr_getstack(attributes, &stack, &size) == 0 &&
        (uintptr_t)stack + size != 0 && size > 0) {
        uintptr_t top = (uintptr_t)stack + size;
        keep_local(top - min_u64(size, THREAD_STACK_TOP_BYTES), top);
    }
    return signal_stack_create_thread(thread, attributes, routine, argument);
}

/* The kernel reads these two kinds of mutex in ways that raise no fault. */
HOOK int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    int robustness = PTHREAD_MUTEX_STALLED;
    int protocol = PTHREAD_PRIO_NONE;
    if (attributes) {
        pthread_mutexattr_getrobust(attributes, &robustness);
        pthread_mutexattr_getprotocol(attributes, &protocol);
    }
    if (robustness == PTHREAD_MUTEX_ROBUST || protocol == PTHREAD_PRIO_INHERIT)
        keep_local((uintptr_t)mutex, (uintptr_t)(mutex + 1));
    return next()->pthread_mutex_init(mutex, attributes);
}
