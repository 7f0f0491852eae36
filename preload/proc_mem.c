/*
 * /proc/self/mem waits for no fault, and fails at a page that is far or untouched. JITs write code
 * through it. These hooks have the pages brought in, and carry on.
 */

#include "proc_mem.h"

#include "attach/attachment.h"
#include "contract/raw.h"
#include "libc/next.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

#define STEP_BYTES (16 * PAGE_BYTES)
enum {
    /* A page can leave again before it is used, and a hole fails every time. */
    MOST_TRIES = 16
};

/* Short counts are common, so only a process that may have the file open looks into them. */
static _Atomic bool has_opened;

void proc_mem_note_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (strcmp(slash ? slash + 1 : path, "mem") == 0)
        has_opened = true;
}

static bool is_in_proc(int file)
{
    struct statfs system = {0};
    raw_syscall(SYS_fstatfs, file, &system);
    return system.f_type == PROC_SUPER_MAGIC;
}

/* Returns the bytes transferred. `done` came before `part`. */
static size_t finish_part(struct transfer transfer, struct iovec part, size_t done)
{
    size_t moved = 0;
    for (int tries = 0; moved < part.iov_len && tries < MOST_TRIES;) {
        long offset = transfer.offset < 0 ? -1 : transfer.offset + (long)(done + moved);
        long address = offset < 0 ? raw_syscall(SYS_lseek, transfer.file, 0, SEEK_CUR) : offset;
        struct iovec step = {(char *)part.iov_base + moved,
                             min_u64(part.iov_len - moved, STEP_BYTES)};
        attachment_tell(REQUEST_TOUCH,
                        (struct range){(uint64_t)address, (uint64_t)address + step.iov_len});
        long result = raw_syscall(transfer.writes ? SYS_pwritev2 : SYS_preadv2, transfer.file,
                                  &step, 1, offset);
        if (result <= 0 && result != -EIO)
            break;
        tries = result > 0 ? 0 : tries + 1;
        moved += result > 0 ? (size_t)result : 0;
    }
    return moved;
}

long proc_mem_finish(struct transfer transfer, long result)
{
    if ((result != -EIO && (result <= 0 || !has_opened)) || !attachment_is_armed())
        return result;
    size_t done = result > 0 ? (size_t)result : 0;
    size_t end = 0;
    for (const struct iovec *part = transfer.parts; part < transfer.parts + transfer.count;
         part++) {
        end += part->iov_len;
        if (end <= done)
            continue;
        size_t left = end - done;
        if (is_in_proc(transfer.file))
            done += finish_part(transfer,
                                (struct iovec){(char *)part->iov_base + part->iov_len - left, left},
                                done);
        if (done < end)
            break;
    }
    return done > 0 ? (long)done : result;
}

/* `...` is the transfer that `call` makes. */
#define TRANSFER(call, ...)                                                                 \
    int saved_errno = errno;                                                                \
    long result = next()->call;                                                             \
    result = proc_mem_finish((struct transfer){__VA_ARGS__}, result < 0 ? -errno : result); \
    errno = saved_errno;                                                                    \
    return hook_result(result)

#define ONE_PART &(struct iovec){(void *)buffer, bytes}, 1

HOOK ssize_t read(int file, void *buffer, size_t bytes)
{
    TRANSFER(read(file, buffer, bytes), file, false, ONE_PART, -1);
}

HOOK ssize_t __read_chk(int file, void *buffer, size_t bytes, size_t room)
{
    TRANSFER(__read_chk(file, buffer, bytes, room), file, false, ONE_PART, -1);
}

HOOK ssize_t write(int file, const void *buffer, size_t bytes)
{
    TRANSFER(write(file, buffer, bytes), file, true, ONE_PART, -1);
}

HOOK ssize_t pread(int file, void *buffer, size_t bytes, off_t offset)
{
    TRANSFER(pread(file, buffer, bytes, offset), file, false, ONE_PART, offset);
}

HOOK ssize_t __pread_chk(int file, void *buffer, size_t bytes, off_t offset, size_t room)
{
    TRANSFER(__pread_chk(file, buffer, bytes, offset, room), file, false, ONE_PART, offset);
}

HOOK ssize_t pwrite(int file, const void *buffer, size_t bytes, off_t offset)
{
    TRANSFER(pwrite(file, buffer, bytes, offset), file, true, ONE_PART, offset);
}

HOOK ssize_t readv(int file, const struct iovec *parts, int count)
{
    TRANSFER(readv(file, parts, count), file, false, parts, count, -1);
}

HOOK ssize_t writev(int file, const struct iovec *parts, int count)
{
    TRANSFER(writev(file, parts, count), file, true, parts, count, -1);
}

HOOK ssize_t preadv(int file, const struct iovec *parts, int count, off_t offset)
{
    TRANSFER(preadv(file, parts, count, offset), file, false, parts, count, offset);
}

HOOK ssize_t pwritev(int file, const struct iovec *parts, int count, off_t offset)
{
    TRANSFER(pwritev(file, parts, count, offset), file, true, parts, count, offset);
}

HOOK ssize_t preadv2(int file, const struct iovec *parts, int count, off_t offset, int flags)
{
    TRANSFER(preadv2(file, parts, count, offset, flags), file, false, parts, count, offset);
}

HOOK ssize_t pwritev2(int file, const struct iovec *parts, int count, off_t offset, int flags)
{
    TRANSFER(pwritev2(file, parts, count, offset, flags), file, true, parts, count, offset);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a function. */
#define ALSO_AS(name, original) HOOK __typeof__(original) name __attribute__((alias(#original)))
ALSO_AS(pread64, pread);
ALSO_AS(__pread64_chk, __pread_chk);
ALSO_AS(pwrite64, pwrite);
ALSO_AS(preadv64, preadv);
ALSO_AS(pwritev64, pwritev);
ALSO_AS(preadv64v2, preadv2);
ALSO_AS(pwritev64v2, pwritev2);
