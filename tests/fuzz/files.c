#include "files.h"

#include "contract/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING_START "\n==> "
#define HEADING_END " <==\n"

static struct input mounted;

/* Takes what comes before `mark`, or everything. */
static struct input take_until(struct input *input, const char *mark)
{
    const uint8_t *found = memmem(input->bytes, input->size, mark, strlen(mark));
    struct input part = input_part(input, found ? (size_t)(found - input->bytes) : input->size);
    input_part(input, strlen(mark));
    return part;
}

struct input files_mount(struct input input)
{
    mounted = input;
    return take_until(&mounted, HEADING_START);
}

bool files_find(const char *path, struct input *content)
{
    const char *name = basename(path);
    for (struct input rest = mounted; rest.size > 0;) {
        struct input title = take_until(&rest, HEADING_END);
        *content = take_until(&rest, HEADING_START);
        if (title.size == strlen(name) && memcmp(title.bytes, name, title.size) == 0)
            return true;
    }
    errno = ENOENT;
    return false;
}

bool files_hold(const char *path, const char *prefix, const char *text)
{
    char wanted[PATH_MAX];
    struct input content;
    snprintf(wanted, sizeof wanted, "%s%s", prefix, text);
    return files_find(path, &content) &&
           memmem(content.bytes, content.size, wanted, strlen(wanted));
}

static int create(struct input content)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    assert(file >= 0);
    ssize_t written = pwrite(file, content.bytes, content.size, 0);
    assert(written == (ssize_t)content.size);
    fchmod(file, 0600);
    return file;
}

int files_open(const char *path)
{
    struct input content;
    return files_find(path, &content) ? create(content) : -1;
}

/* Meson builds with large files, which gives the product's calls other names than libFuzzer's. */
int __wrap_open64(const char *path, int flags);
int __wrap_open64(const char *path, int flags)
{
    return flags & O_DIRECTORY ? create((struct input){mounted.bytes, 0}) : files_open(path);
}

int __wrap_openat64(int directory, const char *path, int flags);
int __wrap_openat64(int directory, const char *path, int flags)
{
    (void)directory;
    return __wrap_open64(path, flags);
}

FILE *__wrap_fopen64(const char *path, const char *mode);
FILE *__wrap_fopen64(const char *path, const char *mode)
{
    int file = files_open(path);
    return file < 0 ? NULL : fdopen(file, mode);
}

int __wrap_access(const char *path, int mode);
int __wrap_access(const char *path, int mode)
{
    (void)mode;
    struct input content;
    return files_find(path, &content) ? 0 : -1;
}

int __wrap_stat64(const char *path, struct stat *status);
int __wrap_stat64(const char *path, struct stat *status)
{
    *status = (struct stat){.st_mode = S_IFREG | 0600};
    return __wrap_access(path, F_OK);
}

static long or_errno(int result)
{
    return result < 0 ? -errno : result;
}

long __real_raw_syscall6(long a, long b, long c, long d, long e, long f, long number);
long __wrap_raw_syscall6(long a, long b, long c, long d, long e, long f, long number);
long __wrap_raw_syscall6(long a, long b, long c, long d, long e, long f, long number)
{
    switch (number) {
    case SYS_open:
        return or_errno(files_open((const char *)a));
    case SYS_openat:
        return or_errno(files_open((const char *)b));
    case SYS_access:
        return or_errno(__wrap_access((const char *)a, F_OK));
    case SYS_faccessat:
        return or_errno(__wrap_access((const char *)b, F_OK));
    case SYS_newfstatat:
        return or_errno(__wrap_stat64((const char *)b, (struct stat *)c));
    case SYS_getxattr:
        return -ENODATA;
    default:
        return __real_raw_syscall6(a, b, c, d, e, f, number);
    }
}
