/* Hooks on opening files, for the two uses of them that would lose writes to paged memory. */

#include "files.h"

#include "attach/membership.h"
#include "attach/text.h"
#include "base/units.h"
#include "contract/raw.h"
#include "next.h"

#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

static bool pins_its_buffers(int file)
{
    static const long safe[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC};
    struct statfs system = {0};
    raw_syscall(SYS_fstatfs, file, &system);
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        if (system.f_type == safe[i])
            return true;
    return false;
}

/*
 * UFFDIO_MOVE refuses a pinned page, but takes one that the kernel merely holds a reference to, as
 * NFS does with a direct read's buffer. The data would then land in a page that has left.
 */
void after_file_flags(int file, int flags)
{
    struct stat status = {0};
    if (!(flags & O_DIRECT) || raw_syscall(SYS_fstat, file, &status) != 0 ||
        !S_ISREG(status.st_mode) || pins_its_buffers(file))
        return;
    raw_syscall(SYS_fcntl, file, F_SETFL, raw_syscall(SYS_fcntl, file, F_GETFL) & ~O_DIRECT);
    if (membership_join())
        membership_warn("O_DIRECT is switched off for a file whose file system may not pin its "
                        "buffers, so that no read lands in a page that has left");
}

/*
 * A far page looks clean in /proc/self/pagemap, so a collector that trusts soft-dirty bits would
 * free live objects. Refused the file that resets them, it falls back on other means.
 */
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
    if (file >= 0)
        after_file_flags(file, flags);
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

HOOK int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return screen(next()->openat(directory, path, flags, mode), path, flags);
}

HOOK int __openat_2(int directory, const char *path, int flags)
{
    return screen(next()->__openat_2(directory, path, flags), path, flags);
}

HOOK int fcntl(int file, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    int result = next()->fcntl(file, command, argument);
    if (result == 0 && command == F_SETFL)
        after_file_flags(file, (int)argument);
    return result;
}

HOOK int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));
HOOK int openat64(int directory, const char *path, int flags, ...) __attribute__((alias("openat")));
HOOK int __openat64_2(int directory, const char *path, int flags)
    __attribute__((alias("__openat_2")));
HOOK int open64(const char *path, int flags, ...) __attribute__((alias("open")));
HOOK int __open64_2(const char *path, int flags) __attribute__((alias("__open_2")));
