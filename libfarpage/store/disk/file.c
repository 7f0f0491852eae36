#include "store/disk/file.h"

#include "base/quantity.h"
#include "base/units.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/quota.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAST_DIRECTORY "/var/tmp"
/* Reserving blocks holds up the reads in flight, so it is done seldom. */
#define LARGEST_SLAB_BYTES (8 * MIB)
enum {
    FEWEST_SLABS = 64
};

#define IN_MEMORY "it is in memory, not on a disk"

/* Those without a name in <linux/magic.h> are Lustre, GPFS, BeeGFS, PanFS, GFS2 and OrangeFS. */
static const uint32_t remote_types[] = {
    NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, AFS_FS_MAGIC,
    AFS_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC, 0x0bd00bd0,       0x47504653,
    0x19830326,      0xaad7aaea,       0x01161970,       0x20030528,
};

/* Why it is no local disk, or NULL. */
static const char *filesystem_objection(int file)
{
    struct statfs facts = {0};
    fstatfs(file, &facts);
    uint32_t type = (uint32_t)facts.f_type;
    if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC)
        return IN_MEMORY;
    for (size_t i = 0; i < COUNT_OF(remote_types); i++)
        if (type == remote_types[i])
            return "it is on a network or FUSE file system, not on a local disk";
    /* An overlay hides the type of its upper layer, but a tmpfs has no extents to map. */
    struct fiemap extents = {.fm_length = 1};
    return type == OVERLAYFS_SUPER_MAGIC && ioctl(file, FS_IOC_FIEMAP, &extents) != 0 ? IN_MEMORY
                                                                                      : NULL;
}

static uint64_t quota_room(int file, uint32_t kind, uint32_t id)
{
    struct dqblk quota = {0};
    syscall(SYS_quotactl_fd, file, QCMD((uint32_t)Q_GETQUOTA, kind), id, &quota);
    uint64_t blocks = quota.dqb_bsoftlimit ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit;
    uint64_t limit = blocks ? blocks * QIF_DQBLKSIZE : UINT64_MAX;
    return limit - min_u64(limit, quota.dqb_curspace);
}

/* What this user may still write. A project's quota shows in the free blocks. */
static uint64_t filesystem_room(int file)
{
    struct statfs facts;
    struct stat owner;
    if (fstatfs(file, &facts) != 0 || fstat(file, &owner) != 0)
        return 0;
    return min_u64(facts.f_bavail * (uint64_t)facts.f_frsize,
                   min_u64(quota_room(file, USRQUOTA, owner.st_uid),
                           quota_room(file, GRPQUOTA, owner.st_gid)));
}

/* Docker's overlay has O_TMPFILE only from Linux 6.10 on. */
static int create_nameless(const char *directory)
{
    int descriptor = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0 || errno != EOPNOTSUPP)
        return descriptor;
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/farpage.XXXXXX", directory);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

static int punch(const struct disk_file *file, uint64_t offset, uint64_t bytes)
{
    return fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)bytes);
}

static int size_up(struct disk_file *file, uint64_t most, struct error *error)
{
    uint64_t room = filesystem_room(file->descriptor);
    if (room < 2 * MIB)
        return error_set(error, -ENOSPC, "it is full, or your quota there is");
    file->capacity = most ? most : room / 2;
    file->bound = most ? "its --max-spill; raise that"
                       : "half of what was free there; raise --max-spill, or change --spill-dir";

    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < file->capacity) {
        file->capacity = limit.rlim_cur;
        file->bound = "the limit on file sizes; raise `ulimit -f`";
    }
    if (file->capacity < MIB)
        return error_set(error, -EFBIG, "`ulimit -f` allows no file of 1 MiB");
    file->slab_bytes =
        min_u64(max_u64(file->capacity / FEWEST_SLABS / MIB, 1) * MIB, LARGEST_SLAB_BYTES);
    return 0;
}

static int prepare(struct disk_file *file, uint64_t most, struct error *error)
{
    const char *objection = filesystem_objection(file->descriptor);
    if (objection)
        return error_set(error, -EINVAL, "%s", objection);
    if (fcntl(file->descriptor, F_SETFL, O_DIRECT) != 0)
        return error_set(error, -EINVAL, "its file system has no direct I/O");
    int status = size_up(file, most, error);
    if (status == 0 && punch(file, 0, DISK_BLOCK_BYTES) != 0 && errno == EOPNOTSUPP)
        return error_set(error, -EINVAL, "its file system cannot free a part of a file");
    return status;
}

static int open_in(struct disk_file *file, const char *directory, uint64_t most,
                   struct error *error)
{
    file->descriptor = create_nameless(directory);
    if (file->descriptor < 0)
        return error_set(error, -errno, "no file can be made there (%s)", strerror(errno));
    int status = prepare(file, most, error);
    if (status < 0)
        close(file->descriptor);
    snprintf(file->directory, sizeof file->directory, "%s", directory);
    snprintf(file->name, sizeof file->name, "the disk file in '%s'", directory);
    return status;
}

static int open_anywhere(struct disk_file *file, const struct settings *settings,
                         struct error *error)
{
    const char *first = settings->spill_dir;
    int status = *first ? open_in(file, first, settings->max_spill, error) : -ENOENT;
    if (status < 0 && settings->spill == SPILL_NAMED)
        return error_set(error, status == -EMFILE ? status : -EINVAL,
                         "--spill-dir (FARPAGE_SPILL_DIR) '%.200s': %s; name a directory on a "
                         "local disk, or none",
                         first, error->text);
    if (status < 0)
        status = open_in(file, LAST_DIRECTORY, settings->max_spill, error);
    if (status < 0)
        return error_set(
            error, status == -EMFILE ? status : -ENODEV, "%s" LAST_DIRECTORY " will not do: %s",
            *first && strcmp(first, LAST_DIRECTORY) != 0 ? "as with TMPDIR, " : "", error->text);
    return 0;
}

int disk_file_open(const struct settings *settings, struct disk_file **opened, struct error *error)
{
    error->text[0] = '\0';
    if (settings->spill == SPILL_NONE || settings->store_numa_node != ANY_NUMA_NODE)
        return -ENODEV;
    struct disk_file *file = calloc(1, sizeof *file);
    if (!file)
        return out_of_memory(error);
    int status = getrandom(file->key, sizeof file->key, 0) == sizeof file->key
                     ? open_anywhere(file, settings, error)
                     : error_set(error, -EIO, "the kernel gives no random bytes");
    if (status < 0)
        free(file);
    else
        *opened = file;
    return status;
}

void disk_file_close(struct disk_file *file)
{
    close(file->descriptor);
    explicit_bzero(file->key, sizeof file->key);
    free(file->holes);
    free(file);
}

int disk_file_explain(const struct disk_file *file, int code, struct error *error)
{
    bool is_full = code == -ENOSPC || code == -EDQUOT || code == -EFBIG;
    return error_set(error, -ENOSPC, "%s %s (%s); %s, or change --spill-dir", file->name,
                     is_full ? "is full" : "cannot be written", strerror(-code),
                     is_full ? "make room there" : "check that disk");
}

int disk_file_take_slab(struct disk_file *file, uint64_t *offset, struct error *error)
{
    *offset = file->hole_count > 0 ? file->holes[file->hole_count - 1] : file->end;
    if (*offset + file->slab_bytes > file->capacity)
        return error_set(error, -ENOSPC, "%s is full at %s, %s", file->name,
                         SIZE_TEXT(file->capacity), file->bound);
    if (fallocate(file->descriptor, 0, (off_t)*offset, (off_t)file->slab_bytes) != 0) {
        int code = -errno;
        punch(file, *offset, file->slab_bytes);
        return disk_file_explain(file, code, error);
    }
    if (file->hole_count > 0)
        file->hole_count--;
    else
        file->end += file->slab_bytes;
    return 0;
}

/* Without memory for the note, the offset is merely never used again. */
void disk_file_give_slab(struct disk_file *file, uint64_t offset)
{
    punch(file, offset, file->slab_bytes);
    uint64_t *holes = reallocarray(file->holes, file->hole_count + 1, sizeof *holes);
    if (holes) {
        holes[file->hole_count++] = offset;
        file->holes = holes;
    }
}
