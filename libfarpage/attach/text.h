#pragma once

#include <stddef.h>
#include <stdint.h>

/* Strings without stdio, which may allocate and needs TLS. */

enum {
    DECIMAL_BYTES = 24
};

/* Joins the strings, cuts them short to fit, and returns the length. */
#define text_join(buffer, size, ...) \
    text_join_list(buffer, size, (const char *const[]){__VA_ARGS__, NULL})
size_t text_join_list(char *buffer, size_t size, const char *const *parts);

const char *text_decimal(uint64_t number, char digits[DECIMAL_BYTES]);

/* The number that `text` begins with, or 0. */
uint64_t text_to_number(const char *text);

enum stat_field {
    STAT_STATE = 3,
    STAT_THREADS = 20,
    STAT_EXIT_CODE = 52,
};

/* The text of a stat file in /proc, from one of its fields on. Empty if there is none. */
const char *text_stat_field(const char *stat, enum stat_field field);

/* What -errno means. */
const char *text_of_error(long status);

/* The same, but it names the limit that a failure to get a thread, a file or memory points to. */
const char *text_of_shortage(long status);

/* The value of a variable. A program may bring its own getenv(), as bash does. */
const char *text_find_variable(char *const *environment, const char *name);
