#pragma once

#include "base/units.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A process that a seccomp filter kills can say nothing. So the first time that farpage makes a
 * kind of system call in it, a mark lies in the job's member file until the call returns.
 */

struct syscall_mark {
    _Atomic uint32_t serial; /* 0: the place is free. */
    int32_t pid;             /* 0 early in a process's life. A vfork child has its parent's. */
    int32_t number;
    char program[20];
};

struct syscall_marks {
    _Atomic uint32_t last_serial;
    _Atomic uint32_t has_filter; /* A member has installed one. */
    struct syscall_mark marks[PAGE_BYTES / sizeof(struct syscall_mark) - 1];
};

/* No call is marked before this. */
void syscall_marks_use(struct syscall_marks *marks);

/* Around the program's installing a filter, after which no call is known to be allowed. */
void syscall_marks_begin_filter(void);
void syscall_marks_end_filter(void);

/* Whether some process of the job has. */
bool syscall_marks_has_filter(void);
