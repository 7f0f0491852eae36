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

/* `...` describes the transfer that the function makes on its `file`. */
#define TRANSFER_HOOK(name, parameters, values, ...)                                             \
    HOOK ssize_t name parameters                                                                 \
    {                                                                                            \
        int saved_errno = errno;                                                                 \
        long result = next()->name values;                                                       \
        result =                                                                                 \
            proc_mem_finish((struct transfer){file, __VA_ARGS__}, result < 0 ? -errno : result); \
        errno = saved_errno;                                                                     \
        return hook_result(result);                                                              \
    }

#define ONE_PART &(struct iovec){(void *)buffer, bytes}, 1

TRANSFER_HOOK(read, (int file, void *buffer, size_t bytes), (file, buffer, bytes), false, ONE_PART,
              -1)
TRANSFER_HOOK(__read_chk, (int file, void *buffer, size_t bytes, size_t room),
              (file, buffer, bytes, room), false, ONE_PART, -1)
TRANSFER_HOOK(write, (int file, const void *buffer, size_t bytes), (file, buffer, bytes), true,
              ONE_PART, -1)
TRANSFER_HOOK(pread, (int file, void *buffer, size_t bytes, off_t offset),
              (file, buffer, bytes, offset), false, ONE_PART, offset)
TRANSFER_HOOK(__pread_chk, (int file, void *buffer, size_t bytes, off_t offset, size_t room),
              (file, buffer, bytes, offset, room), false, ONE_PART, offset)
TRANSFER_HOOK(pwrite, (int file, const void *buffer, size_t bytes, off_t offset),
              (file, buffer, bytes, offset), true, ONE_PART, offset)
TRANSFER_HOOK(readv, (int file, const struct iovec *parts, int count), (file, parts, count), false,
              parts, count, -1)
TRANSFER_HOOK(writev, (int file, const struct iovec *parts, int count), (file, parts, count), true,
              parts, count, -1)
TRANSFER_HOOK(preadv, (int file, const struct iovec *parts, int count, off_t offset),
              (file, parts, count, offset), false, parts, count, offset)
TRANSFER_HOOK(pwritev, (int file, const struct iovec *parts, int count, off_t offset),
              (file, parts, count, offset), true, parts, count, offset)
TRANSFER_HOOK(preadv2, (int file, const struct iovec *parts, int count, off_t offset, int flags),
              (file, parts, count, offset, flags), false, parts, count, offset)
TRANSFER_HOOK(pwritev2, (int file, const struct iovec *parts, int count, off_t offset, int flags),
              (file, parts, count, offset, flags), true, parts, count, offset)

ALSO_AS(pread64, pread);
ALSO_AS(__pread64_chk, __pread_chk);
ALSO_AS(pwrite64, pwrite);
ALSO_AS(preadv64, preadv);
ALSO_AS(pwritev64, pwritev);
ALSO_AS(preadv64v2, preadv2);
ALSO_AS(pwritev64v2, pwritev2);
