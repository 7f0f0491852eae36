#pragma once

#include "base/error.h"

/* What farpage_last_error() shows to the calling thread. */
struct error *failure_of_thread(void);
