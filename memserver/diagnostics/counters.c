#include "diagnostics/counters.h"

struct counters counters;
