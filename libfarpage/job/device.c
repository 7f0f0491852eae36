#include "job/device.h"

#include "contract/kernel_abi.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define DEVICE "/dev/userfaultfd"

static int explain_old_kernel(struct error *error)
{
    struct utsname system;
    uname(&system);
    return error_set(error, -ENOTSUP,
                     "this kernel, %s, lacks the userfaultfd features that farpage needs: boot "
                     "Linux 6.8 or later (on Debian 12, install linux-image-amd64 from backports)",
                     system.release);
}

static int explain_no_access(struct error *error, int cause)
{
    if (cause != ENOENT)
        return error_set(error, -cause,
                         "cannot open " DEVICE ": %s; have an administrator run `setfacl -m "
                         "u:%u:rw " DEVICE "`, or `chmod 666 " DEVICE "` for every user",
                         strerror(cause), geteuid());
    if (access("/sys/class/misc/userfaultfd", F_OK) != 0 && access("/sys/class/misc", F_OK) == 0)
        return explain_old_kernel(error);
    return error_set(error, -ENOENT,
                     "there is no " DEVICE ": it needs Linux 6.8 or later, and a container needs "
                     "`--device " DEVICE "`");
}

int device_open(struct error *error)
{
    int device = open(DEVICE, O_RDWR | O_CLOEXEC);
    if (device < 0)
        return explain_no_access(error, errno);

    int probe = ioctl(device, USERFAULTFD_IOC_NEW, O_CLOEXEC);
    struct uffdio_api api = {.api = UFFD_API, .features = NEEDED_UFFD_FEATURES};
    bool supported = probe >= 0 && ioctl(probe, UFFDIO_API, &api) == 0;
    if (probe >= 0)
        close(probe);
    if (supported)
        return device;
    close(device);
    return explain_old_kernel(error);
}
