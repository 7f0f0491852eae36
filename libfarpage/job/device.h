#pragma once

#include "base/error.h"

/* Opens /dev/userfaultfd, and checks that the kernel has every feature that farpage needs. */
int device_open(struct error *error);
