#include "settings/descriptor_path.h"

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>

int descriptor_of_path(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (strcmp(path, standard[i]) == 0)
            return (int)i;
    if (!starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/self/fd/"))
        return -1;
    uint64_t number;
    struct error unused;
    return count_parse(strrchr(path, '/') + 1, 0, INT_MAX, &number, &unused) == 0 ? (int)number
                                                                                  : -1;
}
