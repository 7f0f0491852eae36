#include "pager/kernel/huge_pages.h"

#include "base/units.h"

#include <stdio.h>
#include <string.h>

uint32_t huge_pages_least_bytes(void)
{
    uint32_t bytes = 4 * PAGE_BYTES;
    for (; bytes < HUGE_PAGE_BYTES; bytes *= 2) {
        char text[128];
        snprintf(text, sizeof text, "/sys/kernel/mm/transparent_hugepage/hugepages-%ukB/enabled",
                 bytes / 1024);
        FILE *file = fopen(text, "re");
        if (!file)
            continue;
        const char *line = fgets(text, sizeof text, file);
        fclose(file);
        if (line && !strstr(line, "[never]"))
            break;
    }
    return bytes;
}
