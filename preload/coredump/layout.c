#include "layout.h"

#include "base/text.h"
#include "contract/maps_line.h"
#include "contract/raw.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define FLAGS_LINE "VmFlags:"

size_t layout_count(const char *text)
{
    size_t count = 0;
    for (; (text = strstr(text, FLAGS_LINE)); text++)
        count++;
    return count;
}

void layout_parse(char *text, struct layout *layout)
{
    struct area area = {.name = ""};
    struct maps_line heading;
    layout->count = 0;
    for (const char *line; (line = strsep(&text, "\n"));) {
        if (starts_with(line, "Anonymous:") || starts_with(line, "Swap:")) {
            area.has_changes |= !strstr(line, " 0 kB");
        } else if (starts_with(line, FLAGS_LINE)) {
            area.is_paged = !area.is_file && strstr(line, " um");
            area.is_excluded = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
            if (!range_is_empty(area.range) && area.range.end <= ADDRESS_LIMIT)
                layout->areas[layout->count++] = area;
        } else if (maps_line_parse(line, &heading)) {
            area = (struct area){heading.range,     heading.file_offset,
                                 heading.name,      heading.protection,
                                 heading.is_shared, .is_file = heading.inode || heading.is_shared};
        }
    }
}

/* Shared, so that it merges with none of the program's mappings. */
static void *map_scratch(uint64_t bytes)
{
    long memory = raw_syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory < 0)
        return NULL;
    raw_syscall(SYS_madvise, memory, bytes, MADV_DONTDUMP);
    return (void *)memory;
}

/* False if it takes `size` bytes or more, or cannot be read. */
static bool read_smaps(char *text, uint64_t size)
{
    long file = raw_syscall(SYS_open, "/proc/thread-self/smaps", O_RDONLY | O_CLOEXEC);
    uint64_t length = 0;
    long count;
    while ((count = raw_syscall(SYS_read, file, text + length, size - length)) > 0)
        length += (uint64_t)count;
    raw_syscall(SYS_close, file);
    return count == 0 && length < size;
}

bool layout_read(struct layout *layout)
{
    for (uint64_t size = MIB; size <= 4 * GIB; size *= 4) {
        char *text = map_scratch(size);
        if (text && read_smaps(text, size)) {
            layout->areas = map_scratch(layout_count(text) * sizeof(struct area));
            if (layout->areas)
                layout_parse(text, layout);
            return layout->areas != NULL;
        }
        if (text)
            raw_syscall(SYS_munmap, text, size);
    }
    return false;
}
