#include "layout.h"

#include "contract/raw.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FLAGS_LINE "VmFlags:"

/* Reads "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
static bool parse_heading(const char *line, struct area *area)
{
    struct area parsed = {0};
    char permissions[5] = "";
    char inode = '0';
    int name = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel prints no number that is too large. */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %c%n", &parsed.range.start,
               &parsed.range.end, permissions, &parsed.file_offset, &inode, &name) != 5)
        return false;
    parsed.name = line + name + strspn(line + name, "0123456789");
    parsed.name += strspn(parsed.name, " ");
    parsed.protection = (permissions[0] == 'r' ? PROT_READ : 0) |
                        (permissions[1] == 'w' ? PROT_WRITE : 0) |
                        (permissions[2] == 'x' ? PROT_EXEC : 0);
    parsed.is_shared = permissions[3] == 's';
    parsed.is_file = inode != '0' || parsed.is_shared;
    *area = parsed;
    return true;
}

static bool starts_with(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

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
    layout->count = 0;
    for (const char *line; (line = strsep(&text, "\n"));) {
        if (starts_with(line, "Anonymous:") || starts_with(line, "Swap:")) {
            area.has_changes |= !strstr(line, " 0 kB");
        } else if (starts_with(line, FLAGS_LINE)) {
            area.is_paged = !area.is_file && strstr(line, " um");
            area.is_excluded = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
            if (!range_is_empty(area.range) && area.range.end <= ADDRESS_LIMIT)
                layout->areas[layout->count++] = area;
        } else {
            parse_heading(line, &area);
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
