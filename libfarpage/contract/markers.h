#pragma once

#include "contract/kernel_abi.h"
#include "contract/range_set.h"

/*
 * A page that has left has a write-protect marker in its place in the page table. The marker moves
 * with its mapping, and whatever would have discarded the page removes it. That shows the calls
 * which raise no event: MADV_GUARD_INSTALL and SHM_REMAP. These use no libc state.
 */

/* -EAGAIN while a layout event is pending. A page that is present is only write-protected. */
int markers_set(int uffd, struct range range);
int markers_clear(int uffd, struct range range);

/* Sets them whatever is pending, so they may land in a mapping that has just come there. */
void markers_force(int pagemap, struct range range);

/* Reads the pagemap entries of `count` pages. False if there is no page map, or no process. */
bool markers_read(int pagemap, uint64_t address, uint32_t count, uint64_t *entries);

/* Whether an entry shows neither a marker nor a page. */
bool markers_is_missing(uint64_t entry);

/* PAGEMAP_SCAN, as far as the first region that `query` asks for: 1, 0 or -errno. */
long pagemap_scan(int pagemap, struct range range, struct pm_scan_arg query,
                  struct page_region *found);
