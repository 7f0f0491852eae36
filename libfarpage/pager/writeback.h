#pragma once

#include "pager/space.h"
#include "store/writer.h"

/* Stores a batch of a space's oldest inactive pages. Call it without any lock. */
void writeback_batch(struct writer *writer, struct space *space);
