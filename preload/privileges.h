#pragma once

/* Both ignore other system calls. */
void before_privilege_call(long number, const long arguments[6]);

/* Has the agent repeat a system call that has succeeded. */
void after_privilege_call(long number, const long arguments[6]);
