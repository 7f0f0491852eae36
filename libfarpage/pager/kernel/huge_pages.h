#pragma once

#include <stdint.h>

/* The smallest transparent huge page that this machine gives to anonymous memory. */
uint32_t huge_pages_least_bytes(void);
