#pragma once

/* Makes any system call for the program, and follows it if it changes privileges. */
long perform_privilege_call(long number, const long arguments[6]);
