#pragma once

#include "base/error.h"

#define DEVICE_PATH "/dev/userfaultfd"

/* Opens the device, and checks that the kernel has every feature that farpage needs. */
int device_open(struct error *error);

/* The two steps of that. `error` gets the cause and the advice, which quotes the remedy. */
struct device_remedy {
    char command[160]; /* For a shell. Empty if no command on this machine would help. */
};

int device_reach(struct device_remedy *remedy, struct error *error);

/*
 * Without the device, which is a negative `device`, it asks through the system call.
 * -ENOTSUP: the kernel is too old. Any other failure leaves that open.
 */
int device_probe_kernel(int device, struct error *error);
