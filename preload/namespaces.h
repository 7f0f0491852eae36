#pragma once

/* unshare() or setns(), as a raw system call. The agent steps aside if the kernel demands that. */
long namespaces_enter(long number, long first, long second);
