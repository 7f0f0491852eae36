#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Asks the kernel whether anything but their mapping refers to some pages. MADV_COLLAPSE compares
 * each page's references with its mappings, in order, before it copies anything. In a range that is
 * registered with a userfaultfd it gives up at the first hole, with an error of its own.
 *
 * `area` is one registered mapping of a huge page's size and alignment. The pages lie at its start,
 * and a hole follows them. These use no libc state.
 */

/* True only if the kernel vouches for all. It fills the holes among them. `pagemap` may be -1. */
bool references_are_absent(int pagemap, void *area, uint32_t pages);

/* The first page from `first` on that seems to be held, once the test above has failed. */
uint32_t references_find(int uffd, void *area, uint32_t first, uint32_t pages);
