#pragma once

#define STATIC_BYTES (64 << 20)

/* Static data of a shared library. */
__attribute__((visibility("default"))) char *library_array(void);
