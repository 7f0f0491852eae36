#pragma once

/* Has the agent repeat a system call that has succeeded, if it is one that changes privileges. */
void after_privilege_call(long number, const long arguments[6]);
