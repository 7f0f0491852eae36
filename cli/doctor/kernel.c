/* What a job needs of the kernel, tried with the job's own code. */

#include "checks.h"

#include "contract/procfs.h"
#include "job/kernel_check.h"
#include "net/transfer/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define WITHOUT_IO_URING "TCP goes through plain sockets, and the disk through threads"

static void report_kernel(int status, bool has_device, const struct error *error)
{
    struct utsname system;
    uname(&system);
    if (status == 0) {
        findings_add("kernel", VERDICT_OK, "%s has the userfaultfd features", system.release);
    } else if (status == -ENOTSUP) {
        findings_add("kernel", VERDICT_FAILURE, "%s", error->text);
        findings_fix(NULL, "sudo apt-get install -t bookworm-backports linux-image-amd64");
    } else if (has_device) {
        findings_add("kernel", VERDICT_FAILURE, "%s", error->text);
    } else {
        findings_add("kernel", VERDICT_NOTE, "%s cannot be probed without the device: %s",
                     system.release, error->text);
    }
}

void check_userfaultfd(void)
{
    struct device_remedy remedy;
    struct error refusal;
    int device = device_reach(&remedy, &refusal);
    if (device == -ENOTSUP) {
        report_kernel(device, false, &refusal);
        return;
    }
    struct error error;
    report_kernel(device_probe_kernel(device, &error), device >= 0, &error);
    if (device >= 0) {
        findings_add("device", VERDICT_OK, "this user may open " DEVICE_PATH);
        close(device);
        return;
    }
    findings_add("device", VERDICT_FAILURE, "%s", refusal.text);
    if (remedy.command[0])
        findings_fix(NULL, "%s", remedy.command);
}

static bool is_io_uring_switched_off(void)
{
    return procfs_read_digit("/proc/sys/kernel/io_uring_disabled") > '0';
}

void check_io_uring(void)
{
    struct io_uring ring;
    int status = ring_open(&ring, 1);
    if (status == 0) {
        ring_close(&ring);
        findings_add("io_uring", VERDICT_OK, "available");
    } else if (is_io_uring_switched_off()) {
        findings_add("io_uring", VERDICT_NOTE, "switched off, so " WITHOUT_IO_URING);
        findings_fix(NULL, "sudo sysctl kernel.io_uring_disabled=0");
    } else {
        findings_add("io_uring", VERDICT_NOTE,
                     "refused (%s), as in most containers, so " WITHOUT_IO_URING,
                     strerror(-status));
    }
}
