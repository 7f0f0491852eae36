#pragma once

#include <stddef.h>

/* A test's fixture: a fresh working directory, removed afterwards. */
void scratch_enter(void);
void scratch_leave(void);

/* These make the directories of a relative `path` as needed. */
void scratch_write(const char *path, const char *text);
void scratch_write_bytes(const char *path, const void *bytes, size_t length);
