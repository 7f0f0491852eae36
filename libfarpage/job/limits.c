#include "job/limits.h"

#include "base/units.h"
#include "contract/raw.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* By default a thread gets as much as `ulimit -s`, which may exceed the machine. */
#define THREAD_STACK_BYTES (512 * KIB)
/* A mailbox, the first tables, and a few slabs of the embedded store. */
#define SPARE_BYTES (16 * MIB)

enum {
    SPARE_DESCRIPTORS = 8
};

static rlim_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool is_limited(int resource)
{
    return limit_of(resource) != RLIM_INFINITY;
}

void limits_adapt(void (*serve)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    /* Each further arena reserves 64 MiB of addresses. */
    if (is_limited(RLIMIT_AS))
        mallopt(M_ARENA_MAX, 1);

    static alignas(16) uint8_t stack[THREAD_STACK_BYTES];
    if (limit_of(RLIMIT_STACK) < sizeof stack)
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

static bool can_map(int protection)
{
    void *memory =
        mmap(NULL, SPARE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, SPARE_BYTES) == 0;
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

enum limit limits_find_exhausted(int status)
{
    if (status == -EMFILE || !has_descriptors())
        return LIMIT_DESCRIPTORS;
    /* A failed start has given back what it had. */
    if (is_limited(RLIMIT_AS) && (status == -ENOMEM || !can_map(PROT_NONE)))
        return LIMIT_ADDRESSES;
    if (is_limited(RLIMIT_DATA) && (status == -ENOMEM || !can_map(PROT_READ | PROT_WRITE)))
        return LIMIT_DATA;
    if (status == -EAGAIN || start_threads((void *)(intptr_t)SPARE_TASKS))
        return LIMIT_TASKS;
    return LIMIT_NONE;
}
