#pragma once

#include <stddef.h>

/* Ends the job with a message: the answer to anything that could become a wrong byte. */
__attribute__((noreturn, format(printf, 1, 2))) void stop_job(const char *format, ...);

/* `announce` is called once, with the message, just before the pager exits. */
void stop_configure(void (*announce)(const char *text));

/* Never returns if a thread has called stop_job(). */
void stop_wait_if_begun(void);

/* Returns the result of an allocation, or stops the job if it failed. */
__attribute__((returns_nonnull)) void *must_have(void *memory);

/* Returns the array, grown if need be so that it holds more than `count` items. */
void *must_have_room(void *items, size_t item_bytes, size_t count, size_t *capacity);
