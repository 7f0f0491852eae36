#pragma once

#include "contract/range_set.h"

#include <elf.h>
#include <sys/user.h>

/* An ELF core that the kernel has written, and may have cut short. */
struct core_file {
    int descriptor;
    uint64_t size;
    uint64_t table_offset;
    Elf64_Phdr *segments; /* As the kernel wrote them, which need not be by address. */
    size_t segment_count;
    struct user_regs_struct *threads;
    size_t thread_count;
};

/* It takes the descriptor. Close it even if this fails. */
bool core_file_open(struct core_file *core, int descriptor);
void core_file_close(struct core_file *core);

/* The addresses that a segment is about, and those of them that the file reaches to. */
struct range core_file_mapped(const struct core_file *core, size_t segment);
struct range core_file_dumped(const struct core_file *core, size_t segment);

/* Where the file has the page at `address`, or 0. This one searches. */
uint64_t core_file_locate(const struct core_file *core, uint64_t address);

/*
 * Lets debuggers see a segment only below the address `end`. They refuse to read what no segment
 * names, but show zeros for what is named and has no bytes in the file.
 */
bool core_file_show(const struct core_file *core, size_t segment, uint64_t end);
