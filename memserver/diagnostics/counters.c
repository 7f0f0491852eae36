#include "diagnostics/counters.h"

struct tally tally;
