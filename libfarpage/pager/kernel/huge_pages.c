#include "pager/kernel/huge_pages.h"

#include "base/text.h"
#include "base/units.h"
#include "contract/procfs.h"

#include <string.h>

uint32_t huge_pages_least_bytes(void)
{
    uint32_t bytes = 4 * PAGE_BYTES;
    for (; bytes < HUGE_PAGE_BYTES; bytes *= 2) {
        char text[128];
        const char *path =
            SHORT_TEXT("/sys/kernel/mm/transparent_hugepage/hugepages-%ukB/enabled", bytes / 1024);
        if (procfs_read(AT_FDCWD, path, text, sizeof text) > 0 && !strstr(text, "[never]"))
            break;
    }
    return bytes;
}
