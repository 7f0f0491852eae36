#pragma once

#include <stdint.h>

/* Both judge the file system of an open file. */

/* Why it is no local disk, or NULL. */
const char *filesystem_objection(int file);

/* The bytes that this user may still write there, within quotas. */
uint64_t filesystem_room(int file);
