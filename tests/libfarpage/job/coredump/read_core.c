/*
 * usage: read-core CORE <where
 * Prints how many of crasher's pages a debugger would find right, absent and wrong in a core.
 */

#include "filling.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int core = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    void *memory;
    Elf64_Ehdr header;
    if (scanf("%p", &memory) != 1 || pread(core, &header, sizeof header, 0) != sizeof header)
        return EXIT_FAILURE;
    uint64_t right = 0;
    uint64_t wrong = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(core, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
            sizeof segment)
            return EXIT_FAILURE;
        for (uint64_t page = 0; segment.p_type == PT_LOAD && page < FILLING_PAGES; page++) {
            uint64_t offset = (uintptr_t)memory + page * PAGE_BYTES - segment.p_vaddr;
            uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
            if (offset >= segment.p_filesz)
                wrong += offset < segment.p_memsz; /* gdb shows zeros there. */
            else if (pread(core, words, PAGE_BYTES, (off_t)(segment.p_offset + offset)) ==
                     PAGE_BYTES)
                ++*(pattern_holds(words, PAGE_BYTES, filling_seed(page)) ? &right : &wrong);
        }
    }
    printf("right %lu absent %lu wrong %lu\n", right, FILLING_PAGES - right - wrong, wrong);
    return EXIT_SUCCESS;
}
