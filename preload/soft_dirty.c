/*
 * A far page looks clean in /proc/self/pagemap, so a collector that trusts soft-dirty bits would
 * free live objects. Refused the file that resets them, it falls back on other means.
 */

#include "attach/membership.h"
#include "attach/text.h"
#include "contract/raw.h"
#include "next.h"

#include <stdarg.h>
#include <string.h>

static bool resets_own_dirty_bits(const char *path)
{
    if (strncmp(path, "/proc/", strlen("/proc/")) != 0)
        return false;
    char digits[DECIMAL_BYTES];
    char by_number[64];
    text_join(by_number, sizeof by_number, "/proc/",
              text_decimal((uint64_t)raw_syscall(SYS_getpid), digits), "/clear_refs");
    return strcmp(path, by_number) == 0 || strcmp(path, "/proc/self/clear_refs") == 0;
}

static int screen(int file, const char *path, int flags)
{
    if (file < 0 || (flags & O_ACCMODE) == O_RDONLY || !resets_own_dirty_bits(path))
        return file;
    raw_syscall(SYS_close, file);
    if (membership_join())
        membership_warn("a program was refused its /proc/self/clear_refs, because soft-dirty bits "
                        "would miss writes to far pages");
    errno = EACCES;
    return -1;
}

HOOK int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return screen(next()->open(path, flags, mode), path, flags);
}

/* What open() becomes under _FORTIFY_SOURCE, as in distributions' builds of the collector. */
HOOK int __open_2(const char *path, int flags)
{
    return screen(next()->__open_2(path, flags), path, flags);
}

HOOK int open64(const char *path, int flags, ...) __attribute__((alias("open")));
HOOK int __open64_2(const char *path, int flags) __attribute__((alias("__open_2")));
