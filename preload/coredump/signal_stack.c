#include "signal_stack.h"

#include "../libc/next.h"
#include "attach/attachment.h"
#include "contract/raw.h"
#include "crash.h"

/* The program's own SA_ONSTACK handlers run there too, where they had a thread's stack. */
#define STACK_BYTES (8 * MIB)

struct thread_start {
    void *(*routine)(void *);
    void *argument;
};

static _Thread_local __attribute__((tls_model("initial-exec"))) void *lent;

/* NULL also where it would take room that the program may need. */
static void *map_stack(void)
{
    if (raw_limit(RLIMIT_AS).rlim_cur != RLIM_INFINITY ||
        raw_limit(RLIMIT_DATA).rlim_cur != RLIM_INFINITY)
        return NULL;
    long memory = raw_syscall(SYS_mmap, NULL, STACK_BYTES, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory < 0)
        return NULL;
    /* Under mlockall() all of it would become resident. */
    raw_syscall(SYS_munlock, memory, STACK_BYTES);
    if (raw_syscall(SYS_mprotect, memory, STACK_BYTES, PROT_READ | PROT_WRITE) == 0)
        return (void *)memory;
    raw_syscall(SYS_munmap, memory, STACK_BYTES);
    return NULL;
}

static void install(void *stack)
{
    lent = stack;
    raw_syscall(SYS_sigaltstack, &((stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}), NULL);
}

static stack_t current_stack(void)
{
    stack_t stack = {0};
    raw_syscall(SYS_sigaltstack, NULL, &stack);
    return stack;
}

void signal_stack_lend(void)
{
    void *stack = !lent && (current_stack().ss_flags & SS_DISABLE) ? map_stack() : NULL;
    if (stack)
        install(stack);
}

static void take_back(void *stack)
{
    if (current_stack().ss_sp != stack ||
        raw_syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        raw_syscall(SYS_munmap, stack, STACK_BYTES);
}

static void *run_thread(void *stack)
{
    struct thread_start start = *(struct thread_start *)stack;
    void *result;
    install(stack);
    pthread_cleanup_push(take_back, stack);
    result = start.routine(start.argument);
    pthread_cleanup_pop(true);
    return result;
}

int signal_stack_create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*routine)(void *), void *argument)
{
    /* Where no core is allowed, only a paged process pays, to keep zeros from the crash handler. */
    bool is_wanted =
        crash_goes_to_handler() && (attachment_is_armed() || raw_limit(RLIMIT_CORE).rlim_cur > 0);
    struct thread_start *start = is_wanted ? map_stack() : NULL;
    if (!start)
        return next()->pthread_create(thread, attributes, routine, argument);
    if (raw_syscall(SYS_gettid) == raw_syscall(SYS_getpid))
        signal_stack_lend();
    *start = (struct thread_start){routine, argument};
    int status = next()->pthread_create(thread, attributes, run_thread, start);
    if (status != 0)
        raw_syscall(SYS_munmap, start, STACK_BYTES);
    return status;
}

HOOK int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = next()->sigaltstack(stack, old);
    if (result == 0 && old && lent && old->ss_sp == lent)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}
