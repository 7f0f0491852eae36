#pragma once

#include "contract/raw.h"

#include <fcntl.h>
#include <stddef.h>

/* The start of a file in /proc, and a NUL. Returns its length, which is 0 after a failure. */
static inline size_t proc_file_read(const char *path, char *text, size_t size)
{
    long file = raw_syscall(SYS_open, path, O_RDONLY | O_CLOEXEC);
    long count = raw_syscall(SYS_read, file, text, size - 1);
    raw_syscall(SYS_close, file);
    size_t length = count > 0 ? (size_t)count : 0;
    text[length] = '\0';
    return length;
}
