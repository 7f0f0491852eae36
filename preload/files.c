/* Hooks on opening files, for those in /proc that would mislead a paged program. */

#include "system_calls.h"

#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "contract/raw.h"
#include "libc/next.h"
#include "proc_mem.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>

enum {
    STAT_BYTES = 1024,
    STAT_STATE = 3,
    STAT_THREADS = 20
};

/*
 * A far page looks clean in /proc/self/pagemap, so a collector that trusts soft-dirty bits would
 * free live objects. Refused the file that resets them, it falls back on other means.
 */
static bool resets_own_dirty_bits(const char *path)
{
    if (strncmp(path, "/proc/", strlen("/proc/")) != 0)
        return false;
    char by_number[64];
    text_join(by_number, sizeof by_number, "/proc/", DECIMAL(raw_syscall(SYS_getpid)),
              "/clear_refs");
    return strcmp(path, by_number) == 0 || strcmp(path, "/proc/self/clear_refs") == 0;
}

static bool is_refused(const char *path, bool writes)
{
    proc_mem_note_path(path);
    if (!writes || !resets_own_dirty_bits(path))
        return false;
    if (membership_join())
        membership_warn("a program was refused its /proc/self/clear_refs, because soft-dirty bits "
                        "would miss writes to far pages");
    return true;
}

long after_open(long file, const char *path, int flags)
{
    if (file < 0 || !is_refused(path, (flags & O_ACCMODE) != O_RDONLY))
        return file;
    raw_syscall(SYS_close, file);
    return -EACCES;
}

static int screen(int file, const char *path, int flags)
{
    return file < 0 ? file : (int)hook_result(after_open(file, path, flags));
}

static bool is_in_cpython(const void *code)
{
    Dl_info caller;
    Dl_info python;
    return dladdr(code, &caller) && dladdr(dlsym(RTLD_DEFAULT, "PyOS_AfterFork_Parent"), &python) &&
           caller.dli_fbase == python.dli_fbase;
}

/* Takes the place of `file`, which is /proc/self/stat. */
static FILE *leave_out_agent(FILE *file)
{
    FILE *copy = fmemopen(NULL, STAT_BYTES, "w+");
    if (!copy)
        return file;
    char stat[STAT_BYTES] = "";
    fread(stat, 1, sizeof stat - 1, file);
    fclose(file);
    char *rest = strrchr(stat, ')');
    for (int field = STAT_STATE; rest && field <= STAT_THREADS; field++)
        rest = strchr(rest + 1, ' ');
    if (rest) {
        fprintf(copy, "%.*s ", (int)(rest - stat), stat);
        long threads = strtol(rest, &rest, 10);
        fprintf(copy, "%ld%s", threads - 1, rest);
    }
    rewind(copy);
    return copy;
}

HOOK FILE *fopen(const char *path, const char *mode)
{
    FILE *file = next()->fopen(path, mode);
    if (!file)
        return NULL;
    if (is_refused(path, mode[0] != 'r' || strchr(mode, '+'))) {
        fclose(file);
        errno = EACCES;
        return NULL;
    }
    /* CPython counts threads there, to warn of locks held at a fork. The agent holds none. */
    return strcmp(path, "/proc/self/stat") == 0 && attachment_mailbox() &&
                   is_in_cpython(__builtin_return_address(0))
               ? leave_out_agent(file)
               : file;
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

ALSO_AS(fopen64, fopen);
ALSO_AS(open64, open);
ALSO_AS(__open64_2, __open_2);
ALSO_AS(openat64, openat);
ALSO_AS(__openat64_2, __openat_2);
