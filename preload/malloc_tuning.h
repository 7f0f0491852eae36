#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * glibc touches each extension of the brk heap before it is registered, so extensions never merge,
 * and 128 KiB at a time would reach the kernel's limit on mappings at 8 GiB. The step is therefore
 * grown with the heap. That switches off glibc's sliding mmap threshold, so it slides here.
 */
void tuning_note_heap(size_t bytes);
void tuning_note_freed_mapping(size_t bytes);

/* Whether glibc has been told to ask for transparent huge pages. */
bool tuning_wants_huge_pages(void);
