#include "job/coredump/pattern.h"

#include <string.h>

bool pattern_to_glob(const char pattern[PATTERN_BYTES], char glob[PATTERN_GLOB_BYTES])
{
    if (pattern[0] == '|' || pattern[0] == '@')
        return false;
    const char *end = pattern + strnlen(pattern, PATTERN_BYTES);
    for (const char *at = pattern; at < end && *at != '\n'; at++) {
        if (*at != '%') {
            if (strchr("*?[\\", *at))
                *glob++ = '\\';
            *glob++ = *at;
        } else if (++at == end || *at == '\n') {
            break;
        } else if (*at == '%') {
            *glob++ = '%';
        } else {
            /* The rest stand for a name with no slash, or for nothing. */
            glob = stpcpy(glob, strchr("pPiIugdstc", *at) ? "[0-9]*" : "*");
        }
    }
    *glob = '\0';
    return true;
}
