#pragma once

#include "../libc/next.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* Programs still call sigset(). */

/* clang-format off */
#define CORE_FUNCTIONS(X) \
    X(chdir) X(fchdir) X(chroot) X(setrlimit) X(setrlimit64) X(prlimit) X(prlimit64) \
    X(waitpid) X(wait4) X(waitid) X(sigaction) X(signal) X(sysv_signal) \
    X(sigset) X(pclose) X(sigaltstack)
/* clang-format on */

/* What the hooks of this folder would be without the shim. */
struct core_functions {
    CORE_FUNCTIONS(DECLARE_NEXT)
};

const struct core_functions *core_next(void);
