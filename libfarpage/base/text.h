#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Formats a path in /proc, or a few words, in a buffer that lasts to the end of the block. */
#define SHORT_TEXT_BYTES 128
#define SHORT_TEXT(...) short_text((char[SHORT_TEXT_BYTES]){0}, __VA_ARGS__)
__attribute__((format(printf, 2, 3))) const char *short_text(char text[SHORT_TEXT_BYTES],
                                                             const char *format, ...);
