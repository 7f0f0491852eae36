#include "job/kernel_check.h"

#include "base/units.h"
#include "contract/kernel_abi.h"
#include "contract/references.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The packages' udev rule gives the device to this group. */
#define GROUP "farpage"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

enum {
    LONGEST_PLAIN_NAME = 64,
    MOST_GROUPS = 1024,
    MOST_TRIES = 16, /* The kernel itself holds any page now and then. */
};

static const struct {
    uint64_t bit;
    const char *name;
} features[] = {
    {UFFD_FEATURE_EVENT_REMAP, "EVENT_REMAP"}, {UFFD_FEATURE_EVENT_REMOVE, "EVENT_REMOVE"},
    {UFFD_FEATURE_EVENT_UNMAP, "EVENT_UNMAP"}, {UFFD_FEATURE_THREAD_ID, "THREAD_ID"},
    {UFFD_FEATURE_WP_ASYNC, "WP_ASYNC"},       {UFFD_FEATURE_MOVE, "MOVE"},
};

static int explain_old_kernel(const char *lacking, struct error *error)
{
    struct utsname system;
    uname(&system);
    return error_set(error, -ENOTSUP,
                     "this kernel, %s, lacks %s: boot Linux 6.8 or later (on Debian 12, install "
                     "linux-image-amd64 from backports)",
                     system.release, lacking);
}

/* Returns a userfaultfd, which answers only once. One for user mode alone takes no privilege. */
static int ask_for(int device, uint64_t wanted)
{
    int probe = device >= 0 ? ioctl(device, USERFAULTFD_IOC_NEW, O_CLOEXEC)
                            : (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (probe < 0)
        return -errno;
    struct uffdio_api api = {.api = UFFD_API, .features = wanted};
    if (ioctl(probe, UFFDIO_API, &api) == 0)
        return probe;
    close(probe);
    return -ENOTSUP;
}

/* Two small pages, of which a pipe then holds the last. */
static bool test_finds_holder(int uffd, uint8_t *area, int pipe)
{
    struct uffdio_register request = {.range = {(uintptr_t)area, HUGE_PAGE_BYTES},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    madvise(area, HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
    area[0] = 1;
    ioctl(uffd, UFFDIO_REGISTER, &request);

    bool clears = false;
    for (int tries = 0; !clears && tries < MOST_TRIES; tries++)
        clears = references_are_absent(-1, area, 2);
    return clears && vmsplice(pipe, &(struct iovec){area + PAGE_BYTES, 1}, 1, 0) == 1 &&
           !references_are_absent(-1, area, 2);
}

/* Eviction rests on that test. Closes `uffd`. */
static int try_test_for_references(int uffd, struct error *error)
{
    uint8_t *memory =
        mmap(NULL, 2 * HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int ends[2] = {-1, -1};
    int status = 0;
    if (memory == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0)
        status = error_set(error, -errno, "cannot try the kernel: %s", strerror(errno));
    else if (!test_finds_holder(uffd, memory + -(uintptr_t)memory % HUGE_PAGE_BYTES, ends[1]))
        status = error_set(error, -ENOSYS,
                           "this kernel cannot tell which pages it still uses: farpage needs "
                           "MADV_COLLAPSE (CONFIG_TRANSPARENT_HUGEPAGE) and vmsplice");
    close(ends[0]);
    close(ends[1]);
    close(uffd); /* First, or the unmap would wait for its event to be read. */
    munmap(memory, 2 * HUGE_PAGE_BYTES);
    return status;
}

int device_probe_kernel(int device, struct error *error)
{
    int status = ask_for(device, NEEDED_UFFD_FEATURES);
    if (status >= 0)
        return try_test_for_references(status, error);
    /* Kernels before 5.11 do not know the flag. */
    if (status == -EINVAL)
        return explain_old_kernel("userfaultfd for users", error);
    if (status != -ENOTSUP)
        return error_set(error, status, "cannot create a userfaultfd: %s", strerror(-status));

    char lacking[160] = "userfaultfd features that farpage needs";
    size_t length = strlen(lacking);
    const char *separator = ", namely ";
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        int uffd = ask_for(device, features[i].bit);
        if (uffd >= 0 && close(uffd) == 0)
            continue;
        length += (size_t)sprintf(lacking + length, "%s%s", separator, features[i].name);
        separator = ", ";
    }
    return explain_old_kernel(lacking, error);
}

/* Whether joining it is all that this process lacks. */
static bool find_owning_group(gid_t *id)
{
    const mode_t access = S_IRGRP | S_IWGRP;
    struct stat device;
    const struct group *group = getgrnam(GROUP);
    if (!group || stat(DEVICE_PATH, &device) != 0)
        return false;
    *id = group->gr_gid;
    return device.st_gid == *id && (device.st_mode & access) == access && !group_member(*id) &&
           getegid() != *id;
}

static bool is_in_group(const struct passwd *user, gid_t group)
{
    gid_t groups[MOST_GROUPS];
    int count = MOST_GROUPS;
    getgrouplist(user->pw_name, user->pw_gid, groups, &count);
    for (int i = 0; i < count && i < MOST_GROUPS; i++)
        if (groups[i] == group)
            return true;
    return false;
}

static int advise_group(const struct passwd *user, gid_t group, struct device_remedy *remedy,
                        struct error *error)
{
    if (is_in_group(user, group)) {
        *remedy = (struct device_remedy){"newgrp " GROUP};
        return error_set(error, -EACCES,
                         "%s; you are in the group " GROUP ", but this login is not yet: log in "
                         "again, or run `%s`",
                         error->text, remedy->command);
    }
    /* A directory service's names may hold spaces and backslashes. */
    size_t plain = strspn(user->pw_name, PLAIN_CHARACTERS);
    if (user->pw_name[plain] == '\0' && user->pw_name[0] != '-' && plain <= LONGEST_PLAIN_NAME)
        sprintf(remedy->command, "sudo usermod -aG " GROUP " %.*s", (int)plain, user->pw_name);
    else
        sprintf(remedy->command, "sudo usermod -aG " GROUP " \"$(id -nu %u)\"", user->pw_uid);
    return error_set(error, -EACCES, "%s; run `%s`, and log in again", error->text,
                     remedy->command);
}

static int advise_access(struct device_remedy *remedy, struct error *error)
{
    gid_t group;
    const struct passwd *user = find_owning_group(&group) ? getpwuid(geteuid()) : NULL;
    if (user)
        return advise_group(user, group, remedy, error);
    sprintf(remedy->command, "sudo setfacl -m u:%u:rw " DEVICE_PATH, geteuid());
    return error_set(error, -EACCES,
                     "%s; have an administrator run `%s`, or `sudo chmod 666 " DEVICE_PATH
                     "` for every user",
                     error->text, remedy->command);
}

static int explain_absence(struct error *error)
{
    if (access("/sys/class/misc/userfaultfd", F_OK) != 0 && access("/sys/class/misc", F_OK) == 0)
        return explain_old_kernel(DEVICE_PATH, error);
    return error_set(error, -ENOENT,
                     "there is no " DEVICE_PATH ": it needs Linux 6.8 or later, and a container "
                     "needs `--device " DEVICE_PATH "`, or `--bind " DEVICE_PATH
                     "` under Apptainer");
}

int device_reach(struct device_remedy *remedy, struct error *error)
{
    *remedy = (struct device_remedy){""};
    int device = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return device;
    int cause = errno;
    if (cause == ENOENT)
        return explain_absence(error);
    error_set(error, -cause, "cannot open " DEVICE_PATH ": %s", strerror(cause));
    if (cause == EPERM)
        return error_set(error, -cause,
                         "%s; a cgroup withholds it: a container needs `--device " DEVICE_PATH
                         "`, and a systemd unit `DeviceAllow=" DEVICE_PATH " rw`",
                         error->text);
    return cause == EACCES ? advise_access(remedy, error) : -cause;
}

int device_open(struct error *error)
{
    int device = device_reach(&(struct device_remedy){""}, error);
    int status = device < 0 ? device : device_probe_kernel(device, error);
    if (status < 0 && device >= 0)
        close(device);
    return status < 0 ? status : device;
}
