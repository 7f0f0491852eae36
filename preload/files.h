#pragma once

/* Call when `path` has been opened. Returns `file`, or -errno if it had to be closed again. */
long after_open(long file, const char *path, int flags);
