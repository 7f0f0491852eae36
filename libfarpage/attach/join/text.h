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

/* Joins them as an error's text, and gives `status`. */
#define text_fail(error, status, ...) \
    (text_join((error)->text, sizeof(error)->text, __VA_ARGS__), status)

/* A number's digits, in a buffer that lasts to the end of the block. */
#define DECIMAL(number) text_decimal((uint64_t)(number), (char[DECIMAL_BYTES]){0})
const char *text_decimal(uint64_t number, char digits[DECIMAL_BYTES]);

/* What -errno means. */
const char *text_of_error(long status);

/* The same, but it names the limit that a failure to get a thread, a file or memory points to. */
const char *text_of_shortage(long status);

/* The length of a list that ends in NULL, or is NULL. */
size_t text_count(char *const *list);

/* The value of a variable. A program may bring its own getenv(), as bash does. */
const char *text_find_variable(char *const *environment, const char *name);
