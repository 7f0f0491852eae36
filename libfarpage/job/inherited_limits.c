#include "job/inherited_limits.h"

#include "base/units.h"
#include "contract/raw.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdbool.h>
#include <unistd.h>

/* By default a thread gets as much as `ulimit -s`, which may exceed the machine. */
#ifdef __SANITIZE_THREAD__
#define THREAD_STACK_BYTES (4 * MIB) /* Its thread-local data comes out of the stack. */
#else
#define THREAD_STACK_BYTES (512 * KIB)
#endif
/* A mailbox, the first tables, and a few slabs of the embedded store. */
#define SPARE_BYTES (16 * MIB)
#define FAILED_START_BYTES (512 * MIB)

enum {
    SPARE_DESCRIPTORS = 8
};

void inherited_limits_adapt(void (*serve)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    /* Each further arena reserves 64 MiB of addresses. */
    if (limit_values(LIMIT_ADDRESSES).rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);

    static alignas(16) uint8_t stack[THREAD_STACK_BYTES];
    if (limit_values(LIMIT_STACK).rlim_cur < sizeof stack)
        raw_call_on_stack(serve, NULL, stack + sizeof stack);
    else
        serve(NULL);
}

static bool has_descriptors(void)
{
    int copies[SPARE_DESCRIPTORS];
    size_t count = 0;
    while (count < SPARE_DESCRIPTORS && (copies[count] = dup(STDIN_FILENO)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(copies[i]);
    return count == SPARE_DESCRIPTORS;
}

/* NOLINTNEXTLINE(misc-no-recursion): each thread starts the next, so that all exist at once. */
static void *start_threads(void *count)
{
    pthread_t thread;
    void *lacking = count;
    if (count && pthread_create(&thread, NULL, start_threads, (char *)count - 1) == 0)
        pthread_join(thread, &lacking);
    return lacking;
}

enum limit inherited_limits_find_lack(int status)
{
    if (status == -EMFILE || !has_descriptors())
        return LIMIT_DESCRIPTORS;
    /* A start that failed for want of memory has given back what it had. */
    enum limit limit = limit_against_mapping(status == -ENOMEM ? FAILED_START_BYTES : SPARE_BYTES);
    if (limit != LIMIT_NONE)
        return limit;
    if (status == -EAGAIN || start_threads((void *)(intptr_t)SPARE_TASKS))
        return LIMIT_TASKS;
    return LIMIT_NONE;
}
