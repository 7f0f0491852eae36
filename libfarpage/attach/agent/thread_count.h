#pragma once

#include <stdint.h>

/* What /proc says of this process. Only the agent may ask, since its descriptors are its own. */

struct thread_count {
    uint64_t live_threads; /* The agent among them. 0: there is no /proc to ask. */
    int main_status;       /* As wait() gives it, once the main thread has exited. */
};

/* Call it as the agent starts. A later chroot then takes nothing away. */
void thread_count_open(void);
struct thread_count thread_count_read(void);
