#pragma once

/* What the hook on syscall() shares with the hooks on libc's wrappers. Each may return -errno. */

/* Call when `path` has been opened. Returns `file`, unless it had to be closed again. */
long after_open(long file, const char *path, int flags);

/* unshare() or setns(). The agent steps aside if the kernel demands that. */
long namespaces_enter(long number, long first, long second);

/* Makes any system call for the program, and follows it if it changes mappings or privileges. */
long perform_memory_call(long number, long arguments[6]);

/* The same for one that leaves the mappings alone. */
long perform_privilege_call(long number, const long arguments[6]);

/* execve() or execveat(). */
long exec_by_system_call(long number, const long arguments[6]);
