#include "job/coredump/core_file.h"

#include "base/stop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_at(const struct core_file *core, void *buffer, uint64_t bytes, uint64_t offset)
{
    return offset <= core->size &&
           pread(core->descriptor, buffer, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_segments(struct core_file *core)
{
    Elf64_Ehdr header;
    Elf64_Phdr notes;
    if (!read_at(core, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_type != ET_CORE || header.e_phentsize != sizeof notes ||
        !read_at(core, &notes, sizeof notes, header.e_phoff) || notes.p_type != PT_NOTE ||
        notes.p_offset > core->size || notes.p_offset < header.e_phoff + sizeof notes)
        return false;
    /* The notes follow the table. A large count is otherwise only told at the file's end. */
    core->table_offset = header.e_phoff;
    core->segment_count = (notes.p_offset - header.e_phoff) / sizeof notes;
    if (header.e_phnum != min_u64(core->segment_count, PN_XNUM))
        return false;
    core->segments = calloc(core->segment_count, sizeof notes);
    return core->segments &&
           read_at(core, core->segments, core->segment_count * sizeof notes, header.e_phoff);
}

static uint64_t padded(uint64_t bytes)
{
    return (bytes + 3) & ~UINT64_C(3);
}

static void read_threads(struct core_file *core)
{
    const Elf64_Phdr *notes = &core->segments[0];
    Elf64_Nhdr note;
    struct elf_prstatus thread;
    for (uint64_t at = notes->p_offset;
         at - notes->p_offset < notes->p_filesz && read_at(core, &note, sizeof note, at);
         at += padded(note.n_descsz)) {
        at += sizeof note + padded(note.n_namesz);
        if (note.n_type != NT_PRSTATUS || note.n_descsz != sizeof thread ||
            !read_at(core, &thread, sizeof thread, at))
            continue;
        core->threads =
            must_have(reallocarray(core->threads, core->thread_count + 1, sizeof *core->threads));
        memcpy(&core->threads[core->thread_count++], thread.pr_reg, sizeof *core->threads);
    }
}

bool core_file_open(struct core_file *core, int descriptor)
{
    *core = (struct core_file){.descriptor = descriptor};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    core->size = (uint64_t)status.st_size;
    if (!read_segments(core))
        return false;
    read_threads(core);
    return true;
}

void core_file_close(struct core_file *core)
{
    if (core->descriptor >= 0)
        close(core->descriptor);
    free(core->segments);
    free(core->threads);
}

struct range core_file_mapped(const struct core_file *core, size_t segment)
{
    const Elf64_Phdr *header = &core->segments[segment];
    if (header->p_type != PT_LOAD || header->p_vaddr >= ADDRESS_LIMIT)
        return (struct range){0};
    return (struct range){header->p_vaddr,
                          header->p_vaddr + min_u64(header->p_memsz, ADDRESS_LIMIT)};
}

struct range core_file_dumped(const struct core_file *core, size_t segment)
{
    const Elf64_Phdr *header = &core->segments[segment];
    struct range range = core_file_mapped(core, segment);
    uint64_t reach = core->size - min_u64(header->p_offset, core->size);
    range.end = range.start + min_u64(range_bytes(range), min_u64(header->p_filesz, reach));
    return range;
}

uint64_t core_file_locate(const struct core_file *core, uint64_t address)
{
    for (size_t i = 0; i < core->segment_count; i++) {
        struct range dumped = core_file_dumped(core, i);
        if (dumped.start <= address && address + PAGE_BYTES <= dumped.end)
            return core->segments[i].p_offset + (address - dumped.start);
    }
    return 0;
}

bool core_file_show(const struct core_file *core, size_t segment, uint64_t end)
{
    Elf64_Phdr header = core->segments[segment];
    header.p_memsz = min_u64(header.p_memsz, range_bytes((struct range){header.p_vaddr, end}));
    header.p_filesz = min_u64(header.p_filesz, header.p_memsz);
    if (header.p_memsz == 0)
        header.p_type = PT_NULL;
    return pwrite(core->descriptor, &header, sizeof header,
                  (off_t)(core->table_offset + segment * sizeof header)) == sizeof header;
}
