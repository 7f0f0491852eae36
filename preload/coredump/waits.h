#pragma once

/* Returns a wait status, once the pager has completed the core that it may tell of. */
int waits_after_exit(int status);
