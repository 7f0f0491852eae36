#pragma once

/*
 * A crash that the shim cannot catch, as in a thread that blocks the signal, would give a crash
 * handler zeros for far pages. The kernel sends it no core while RLIMIT_CORE is 1, so an armed
 * process has that limit, and its own only between these two calls.
 */
void core_limit_restore(void);
void core_limit_withhold(void);

/* Under the attachment's lock, as the process is attached and in each forked child. */
void core_limit_begin(void);
