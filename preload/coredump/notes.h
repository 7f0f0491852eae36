#pragma once

#include "layout.h"
#include "threads.h"

#include <signal.h>

/*
 * Writes the notes of an ELF core at `offset`, for the thread that took the signal and those that
 * are chained to it. Returns where they end, or -errno.
 */
long notes_write(long file, uint64_t offset, const siginfo_t *info,
                 const struct thread_state *threads, const struct layout *layout);
