#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/*
 * Starts a process that adds `delay` to every round trip to the loopback port `*port`, and
 * replaces that with its own. As on a long wire, any number of requests wait side by side.
 */
pid_t delay_proxy_start(uint16_t *port, uint64_t delay, struct error *error);
