#pragma once

#include "pager/space/space.h"
#include "store/write/writer.h"

/* Stores a batch of a space's oldest inactive pages. */
void writeback_batch(struct writer *writer, struct space *space);
