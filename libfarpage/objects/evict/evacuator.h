#pragma once

#include "objects/heap/heap.h"

/* The thread that makes room in a heap, and the only one that writes to its store. */
int evacuator_start(struct farpage_heap *heap, struct evacuator **evacuator, struct error *error);
void evacuator_stop(struct evacuator *evacuator);
