#include "store/disk/filesystem.h"

#include "base/units.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IN_MEMORY "it is in memory, not on a disk"

/* Those without a name in <linux/magic.h> are Lustre, GPFS, BeeGFS, PanFS, GFS2 and OrangeFS. */
static const uint32_t remote_types[] = {
    NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, AFS_FS_MAGIC,
    AFS_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC, 0x0bd00bd0,       0x47504653,
    0x19830326,      0xaad7aaea,       0x01161970,       0x20030528,
};

const char *filesystem_objection(int file)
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

/* A project's quota shows in the free blocks. */
uint64_t filesystem_room(int file)
{
    struct statfs facts;
    struct stat owner;
    if (fstatfs(file, &facts) != 0 || fstat(file, &owner) != 0)
        return 0;
    return min_u64(facts.f_bavail * (uint64_t)facts.f_frsize,
                   min_u64(quota_room(file, USRQUOTA, owner.st_uid),
                           quota_room(file, GRPQUOTA, owner.st_gid)));
}
