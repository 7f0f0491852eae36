#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    QUANTITY_TEXT_BYTES = 32
};

/* On failure the message says what was expected. The caller names the setting and the value. */
int size_parse(const char *text, uint64_t *bytes, struct error *error);
int duration_parse(const char *text, uint64_t *nanoseconds, struct error *error);
int count_parse(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                struct error *error);

/* Write the value for people to read, such as "1.5 GiB" or "30 s", and return `text`. */
const char *size_format(uint64_t bytes, char text[QUANTITY_TEXT_BYTES]);
const char *duration_format(uint64_t nanoseconds, char text[QUANTITY_TEXT_BYTES]);

/* The same, in a buffer that lasts to the end of the enclosing block. */
#define SIZE_TEXT(bytes) size_format(bytes, (char[QUANTITY_TEXT_BYTES]){0})
#define DURATION_TEXT(nanoseconds) duration_format(nanoseconds, (char[QUANTITY_TEXT_BYTES]){0})
