#pragma once

#include "model.h"

/* Does something random to a region, or creates it, and keeps its model in step. */
void operate(struct worker *worker, struct region *region);
