#pragma once

#include "net/transfer/data_path.h"

int relay_open(const struct peer *peer, struct arena *arena, uint32_t depth,
               struct data_path **data_path, struct error *error);
