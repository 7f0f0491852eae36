#include "writer.h"

#include "attach/attachment.h"
#include "contract/markers.h"
#include "contract/procfs.h"
#include "contract/raw.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (256 * KIB)

/* The bits of /proc/PID/coredump_filter. */
enum {
    DUMP_ANONYMOUS = 1 << 0,
    DUMP_SHARED_ANONYMOUS = 1 << 1,
    DUMP_FILE = 1 << 2,
    DUMP_SHARED_FILE = 1 << 3,
    DUMP_ELF_HEADERS = 1 << 4,
};

struct writer {
    long file;
    long pagemap;
    uint64_t allowance;
    unsigned long filter;
};

static bool is_kernels(const struct area *area)
{
    return strcmp(area->name, "[vdso]") == 0;
}

/* Most of a large reservation has never been touched, and reading it would take hours. */
static uint64_t skip_untouched(const struct writer *writer, const struct area *area, uint64_t from)
{
    if (area->is_file || is_kernels(area))
        return from;
    struct range rest = {from, area->range.end};
    if (area->is_paged)
        rest.end = attachment_find_touched(rest);
    struct page_region found = {0};
    struct pm_scan_arg query = {.max_pages = 1,
                                .category_anyof_mask = PAGE_IS_PRESENT | PAGE_IS_SWAPPED};
    long count = pagemap_scan((int)writer->pagemap, rest, query, &found);
    return count < 0 ? from : count > 0 ? found.start : rest.end;
}

/* As the kernel decides it. */
static uint64_t bytes_to_dump(const struct writer *writer, const struct area *area)
{
    unsigned long wanted_by = 0;
    if (area->is_shared)
        wanted_by = strstr(area->name, " (deleted)") ? DUMP_SHARED_ANONYMOUS : DUMP_SHARED_FILE;
    else if (area->is_file)
        wanted_by = DUMP_FILE | (area->has_changes ? DUMP_ANONYMOUS : 0);
    else if (!area->is_excluded &&
             skip_untouched(writer, area, area->range.start) < area->range.end)
        wanted_by = DUMP_ANONYMOUS;
    if (is_kernels(area) || (!area->is_excluded && (writer->filter & wanted_by)))
        return range_bytes(area->range);
    bool has_header = area->is_file && !area->is_shared && !area->is_excluded &&
                      area->file_offset == 0 && (area->protection & PROT_READ);
    return has_header && (writer->filter & DUMP_ELF_HEADERS) ? PAGE_BYTES : 0;
}

/* After a failure, `dumped_bytes` says how far it came. */
static long copy_area(struct writer *writer, struct area *area)
{
    uint64_t start = area->range.start;
    uint64_t end = start + area->dumped_bytes;
    if (end > start && !(area->protection & PROT_READ))
        raw_syscall(SYS_mprotect, start, end - start, area->protection | PROT_READ);
    for (uint64_t at = start; at < end && (at = skip_untouched(writer, area, at)) < end;) {
        uint64_t bytes = min_u64(min_u64(end - at, CHUNK_BYTES), page_floor(writer->allowance));
        long written = bytes == 0 ? -EFBIG
                                  : raw_syscall(SYS_pwrite64, writer->file, at, bytes,
                                                area->core_offset + (at - start));
        /* A guard, or a page past the end of its file: the program could not read it either. */
        if (written == -EFAULT) {
            at += PAGE_BYTES;
        } else if (written < (long)PAGE_BYTES) {
            area->dumped_bytes = at - start;
            return written < 0 ? written : -ENOSPC;
        } else {
            at += page_floor((uint64_t)written);
            writer->allowance -= (uint64_t)written;
        }
    }
    return 0;
}

static long put_header(long file, size_t index, Elf64_Phdr header)
{
    long written = raw_syscall(SYS_pwrite64, file, &header, sizeof header,
                               sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr) + index * sizeof header);
    return written < 0 ? written : 0;
}

static long dump_area(struct writer *writer, struct area *area, size_t index)
{
    long status = copy_area(writer, area);
    /* Debuggers show zeros for what is named but has no bytes, unless a mapped file has them. */
    uint64_t named = status == 0 && area->is_file ? range_bytes(area->range) : area->dumped_bytes;
    Elf64_Phdr header = {.p_type = named > 0 ? PT_LOAD : PT_NULL,
                         .p_flags = (area->protection & PROT_READ ? PF_R : 0) |
                                    (area->protection & PROT_WRITE ? PF_W : 0) |
                                    (area->protection & PROT_EXEC ? PF_X : 0),
                         .p_offset = area->core_offset,
                         .p_vaddr = area->range.start,
                         .p_filesz = area->dumped_bytes,
                         .p_memsz = named,
                         .p_align = PAGE_BYTES};
    long naming = put_header(writer->file, index, header);
    return status < 0 ? status : naming;
}

/* Returns where the notes end. The one section is there to hold a count that is too large. */
static long put_start(long file, const siginfo_t *info, const struct thread_state *threads,
                      const struct layout *layout)
{
    size_t count = 1 + layout->count;
    bool is_large = count >= PN_XNUM;
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr section;
    } start = {.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                    EV_CURRENT},
                        .e_type = ET_CORE,
                        .e_machine = EM_X86_64,
                        .e_version = EV_CURRENT,
                        .e_phoff = sizeof start,
                        .e_shoff = is_large ? sizeof(Elf64_Ehdr) : 0,
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = is_large ? PN_XNUM : (uint16_t)count,
                        .e_shentsize = is_large ? sizeof(Elf64_Shdr) : 0,
                        .e_shnum = is_large},
               .section = {.sh_size = 1, .sh_info = (uint32_t)count}};
    uint64_t offset = sizeof start + count * sizeof(Elf64_Phdr);
    long end = notes_write(file, offset, info, threads, layout);
    if (end < 0)
        return end;
    long status = put_header(file, 0,
                             (Elf64_Phdr){.p_type = PT_NOTE,
                                          .p_offset = offset,
                                          .p_filesz = (uint64_t)end - offset,
                                          .p_align = 4});
    if (status == 0)
        status = raw_syscall(SYS_pwrite64, file, &start, sizeof start, 0);
    return status < 0 ? status : end;
}

long writer_dump(long file, uint64_t limit, const siginfo_t *info,
                 const struct thread_state *threads, struct layout *layout)
{
    long status = put_start(file, info, threads, layout);
    if (status < 0)
        return status;
    uint64_t size = page_ceil((uint64_t)status);
    char filter[16];
    procfs_read(AT_FDCWD, "/proc/self/coredump_filter", filter, sizeof filter);
    struct writer writer = {
        .file = file,
        .pagemap = raw_syscall(SYS_open, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC),
        .allowance = limit - min_u64(size, limit),
        .filter = filter[0] ? strtoul(filter, NULL, 16) : DUMP_ANONYMOUS};

    struct area *end = layout->areas + layout->count;
    for (struct area *area = layout->areas; area < end; area++) {
        area->core_offset = size;
        area->dumped_bytes = bytes_to_dump(&writer, area);
        size += area->dumped_bytes;
    }
    status = raw_syscall(SYS_ftruncate, file, size);
    /* Stacks first: they are what a core with too little room needs most. */
    for (int paged = 0; paged <= 1; paged++) {
        for (struct area *area = layout->areas; area < end; area++) {
            if (area->is_paged == paged && status == 0)
                status = dump_area(&writer, area, 1 + (size_t)(area - layout->areas));
            else if (area->is_paged == paged)
                area->dumped_bytes = 0;
        }
    }
    raw_syscall(SYS_close, writer.pagemap);
    return status;
}
