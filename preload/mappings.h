#pragma once

#include "contract/range_set.h"

/* What the hooks on malloc share with those on the memory calls that it makes unseen. */

/* However a range is about to go. True if its start was noted. */
bool before_unmap(struct range range);
void after_madvise(uintptr_t address, size_t length, int advice);

/* Pages the brk heap as it stands. */
void after_brk(uintptr_t end);
extern _Atomic uintptr_t covered_break;
