#pragma once

#include "net/transfer/data_path.h"

int relay_open(const struct peer *peer, struct arena *arena, uint32_t depth,
               struct carrier **carrier, struct error *error);
