#pragma once

#include "notes.h"

/*
 * Writes a core of this process, whose far pages come and go within the budget as it reads them.
 * A segment is named in the file only once it is there, so a core that is cut short has no zeros.
 * It takes `limit` bytes at most, and fills in the areas' last two fields. Returns 0 or -errno.
 */
long writer_dump(long file, uint64_t limit, const siginfo_t *info,
                 const struct thread_state *threads, struct layout *layout);
