#pragma once

#include "contract/range_set.h"

/* glibc unmaps its arenas unseen. Another mapping in `range` shows that those there have gone. */
void heap_forget_arenas(struct range range);
