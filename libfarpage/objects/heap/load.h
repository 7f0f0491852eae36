#pragma once

#include "objects/heap/heap.h"

/*
 * Gives cells to those that have none, until they come to an eighth of the budget. They may have
 * left again by the time that it returns.
 */
int load_objects(struct farpage_heap *heap, const farpage_pointer *pointers, size_t count,
                 enum use use, struct error *error);
