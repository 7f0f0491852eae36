/*
 * usage: without io_uring|uffd-features|fstatfs|collapse COMMAND...
 *
 * Runs COMMAND where io_uring is refused, as under Docker's default profile, or where
 * userfaultfd knows none of the features asked for, as on an old kernel, or where no file system
 * can be recognised, or where MADV_COLLAPSE is unknown.
 */

#include "base/units.h"
#include "contract/kernel_abi.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sock_filter refuse_io_uring[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static struct sock_filter refuse_fstatfs[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fstatfs, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static struct sock_filter refuse_uffd_features[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UFFDIO_API, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static struct sock_filter refuse_collapse[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_COLLAPSE, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

int main(int argc, char **argv)
{
    struct sock_fprog filter;
    if (argc > 2 && strcmp(argv[1], "io_uring") == 0) {
        filter = (struct sock_fprog){COUNT_OF(refuse_io_uring), refuse_io_uring};
    } else if (argc > 2 && strcmp(argv[1], "uffd-features") == 0) {
        filter = (struct sock_fprog){COUNT_OF(refuse_uffd_features), refuse_uffd_features};
    } else if (argc > 2 && strcmp(argv[1], "fstatfs") == 0) {
        filter = (struct sock_fprog){COUNT_OF(refuse_fstatfs), refuse_fstatfs};
    } else if (argc > 2 && strcmp(argv[1], "collapse") == 0) {
        filter = (struct sock_fprog){COUNT_OF(refuse_collapse), refuse_collapse};
    } else {
        fputs("usage: without io_uring|uffd-features|fstatfs|collapse COMMAND...\n", stderr);
        return EXIT_FAILURE;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    perror("without");
    return EXIT_FAILURE;
}
