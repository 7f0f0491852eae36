#include "contract/syscall_marks.h"

#include "contract/raw.h"

#include <errno.h>
#include <string.h>

enum {
    CALL_NUMBERS = 512
};

static struct syscall_marks *_Atomic table;
static _Atomic int32_t own_pid;
/* A copy: a program may move its name to the heap, which nothing may touch during a fork. */
static char own_name[sizeof table->marks[0].program];
static _Atomic uint32_t filters_under_way;
static _Atomic uint32_t tried[CALL_NUMBERS]; /* A bit for each variant, since the last filter. */

void syscall_marks_use(struct syscall_marks *marks)
{
    const char *name = program_invocation_short_name ? program_invocation_short_name : "";
    memcpy(own_name, name, strnlen(name, sizeof own_name - 1));
    table = marks;
}

void syscall_marks_begin_filter(void)
{
    filters_under_way++;
    if (table)
        table->has_filter = true;
}

bool syscall_marks_has_filter(void)
{
    return table && table->has_filter;
}

void syscall_marks_end_filter(void)
{
    for (size_t i = 0; i < CALL_NUMBERS; i++)
        tried[i] = 0;
    filters_under_way--;
}

/* Filters tell some calls apart by one argument. */
static uint32_t variant_of(long number, long a, long b, long c, long d)
{
    long argument = number == SYS_prctl                                                 ? a
                    : number == SYS_ioctl || number == SYS_fcntl || number == SYS_futex ? b
                    : number == SYS_madvise || number == SYS_openat                     ? c
                    : number == SYS_mmap                                                ? d
                                                                                        : 0;
    return UINT32_C(1) << ((uint32_t)argument * UINT32_C(2654435761) >> 27);
}

static struct syscall_mark *place_mark(long number)
{
    struct syscall_marks *marks = table;
    uint32_t serial = marks ? ++marks->last_serial : 0;
    for (size_t i = 0; marks && i < COUNT_OF(marks->marks); i++) {
        struct syscall_mark *mark = &marks->marks[i];
        if (!atomic_compare_exchange_strong(&mark->serial, &(uint32_t){0}, serial))
            continue;
        mark->pid = own_pid;
        mark->number = (int32_t)number;
        memcpy(mark->program, own_name, sizeof own_name);
        return mark;
    }
    return NULL;
}

static void remove_mark(struct syscall_mark *mark)
{
    if (mark)
        mark->serial = 0;
}

/* A fork is the program's own call, and the others never return. */
static bool is_marked(long number)
{
    return table && number < CALL_NUMBERS && number != SYS_clone && number != SYS_clone3 &&
           number != SYS_exit_group && number != SYS_execve && number != SYS_pause;
}

static bool may_sleep(long number)
{
    return number == SYS_connect || number == SYS_futex || number == SYS_ioctl ||
           number == SYS_madvise || number == SYS_poll || number == SYS_recvmsg ||
           number == SYS_sendmsg || number == SYS_mmap || number == SYS_munmap;
}

static long call_with_mark(long a, long b, long c, long d, long e, long f, long number)
{
    /*
     * A thread that slept under a mark would get the blame for another's death. So the filter is
     * first shown the call with a descriptor, address or length that makes it fail at once.
     */
    bool rehearses = may_sleep(number);
    struct syscall_mark *mark = place_mark(number);
    long result = raw_syscall6(rehearses ? -1 : a, number == SYS_mmap ? 0 : b, c, d, e, f, number);
    remove_mark(mark);
    return rehearses ? raw_syscall6(a, b, c, d, e, f, number) : result;
}

long raw_own_call(long a, long b, long c, long d, long e, long f, long number)
{
    uint32_t variant = variant_of(number, a, b, c, d);
    bool is_new = is_marked(number) && (filters_under_way || !(tried[number] & variant));
    if (is_new)
        tried[number] |= variant;
    long result = (is_new ? call_with_mark : raw_syscall6)(a, b, c, d, e, f, number);
    /* To ask for it here would be one more call that a filter must allow. */
    if (number == SYS_getpid)
        own_pid = (int32_t)result;
    return result;
}

long raw_clone(unsigned long flags, void *stack_end, void (*entry)(void *), void *argument,
               void *child_tid)
{
    struct syscall_mark *mark = place_mark(SYS_clone);
    long result = raw_clone_unmarked(flags, stack_end, entry, argument, child_tid);
    remove_mark(mark);
    return result;
}
