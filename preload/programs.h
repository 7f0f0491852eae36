#pragma once

/* Makes the system call execve or execveat for the program, and returns -errno. */
long exec_by_system_call(long number, const long arguments[6]);
