#pragma once

#include "pager/kernel/mappings.h"
#include "pager/space/space.h"

/*
 * Registers what is to be paged of a process that has handed over its notes, for events only. Calls
 * that no hook saw have made the notes stale, so the kernel's mappings have the last word.
 * `mappings` gets those that it ends with.
 */
void registration_make(struct space *space, struct mappings *mappings);
