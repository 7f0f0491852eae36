#pragma once

#include <stdbool.h>
#include <sys/uio.h>

/* Call when a file has been opened. */
void proc_mem_note_path(const char *path);

/* What a read or a write was asked to do. An offset of -1 is the file's position. */
struct transfer {
    int file;
    bool writes;
    const struct iovec *parts;
    int count;
    off_t offset;
};

/* Goes on with one that may have stopped at a far page. Both results are counts or -errno. */
long proc_mem_finish(struct transfer transfer, long result);
