#pragma once

/* For the commands that take --json. */

#include "base/printable.h"
#include "base/units.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Anybody's bytes as a printable string, since JSON takes only UTF-8. */
static inline json_t *json_text(const char *text)
{
    size_t size = strlen(text) * strlen("\\xNN") + 1;
    char *copy = malloc(size);
    json_t *string = copy ? json_string(printable_copy(copy, size, text)) : NULL;
    free(copy);
    return string;
}

/* JSON's integers are signed. */
static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)min_u64(count, INT64_MAX));
}

static inline void json_set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

static inline void json_set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_count(count));
}

/* Prints it, with so many `digits` of each real (0: all), and frees it. */
static inline void json_print(FILE *out, json_t *root, size_t digits)
{
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(digits));
    fputc('\n', out);
    json_decref(root);
}
