#include "contract/maps_line.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME" */
bool maps_line_parse(const char *text, struct maps_line *parsed)
{
    char *rest;
    struct maps_line line = {.range.start = strtoull(text, &rest, 16)};
    if (*rest != '-')
        return false;
    line.range.end = strtoull(rest + 1, &rest, 16);
    if (strlen(rest) < sizeof " rwxp")
        return false;
    line.protection = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                      (rest[3] == 'x' ? PROT_EXEC : 0);
    line.is_shared = rest[4] == 's';
    line.file_offset = strtoull(rest + 5, &rest, 16);
    line.device_major = strtoull(rest, &rest, 16);
    uint64_t device_minor = strtoull(rest + (*rest == ':'), &rest, 16);
    line.inode = strtoull(rest, &rest, 10);
    line.is_anonymous = (line.device_major | device_minor | line.inode) == 0;
    line.name = rest + strspn(rest, " \n");
    *parsed = line;
    return true;
}
