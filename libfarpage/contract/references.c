#include "contract/references.h"

#include "base/units.h"
#include "contract/kernel_abi.h"
#include "contract/markers.h"
#include "contract/raw.h"

#include <errno.h>
#include <sys/prctl.h>

static long scan(void *area)
{
    long result = raw_syscall(SYS_madvise, area, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    /* Redis, for one, switches huge pages off, and the scan with them. */
    if (result == -EINVAL && raw_syscall(SYS_prctl, PR_GET_THP_DISABLE) == 1) {
        raw_syscall(SYS_prctl, PR_SET_THP_DISABLE, 0);
        result = raw_syscall(SYS_madvise, area, HUGE_PAGE_BYTES, MADV_COLLAPSE);
        raw_syscall(SYS_prctl, PR_SET_THP_DISABLE, 1);
    }
    return result;
}

/* A hole, the shared zero page or a write-protected page would end the scan early. */
static bool make_plain(struct range range)
{
    return raw_syscall(SYS_madvise, range.start, range_bytes(range), MADV_POPULATE_WRITE) == 0;
}

/* Mostly so, and asking costs far less than make_plain(), which looks up each page singly. */
static bool is_plain(int pagemap, struct range range)
{
    struct page_region plain;
    struct pm_scan_arg query = {
        .category_inverted = PAGE_IS_PFNZERO,
        .category_mask = PAGE_IS_PRESENT | PAGE_IS_WRITTEN | PAGE_IS_PFNZERO,
    };
    return pagemap_scan(pagemap, range, query, &plain) == 1 && plain.start == range.start &&
           plain.end == range.end;
}

bool references_are_absent(int pagemap, void *area, uint32_t pages)
{
    struct range range = range_of_pages((uint64_t)area, pages);
    if (!is_plain(pagemap, range) && !make_plain(range))
        return false;
    long result = scan(area);
    /* The area may have been advised against huge pages. */
    if (result == -EINVAL && raw_syscall(SYS_madvise, area, HUGE_PAGE_BYTES, MADV_HUGEPAGE) == 0)
        result = scan(area);
    /* It succeeds if the program's mlockall() has just filled the hole. */
    return result == -EBUSY || result == 0;
}

static bool is_held_before(int uffd, void *area, uint32_t index)
{
    struct range end = range_of_pages((uint64_t)area + index * PAGE_BYTES, 1);
    markers_set(uffd, end);
    bool held = scan(area) == -EAGAIN;
    make_plain(end);
    return held;
}

uint32_t references_find(int uffd, void *area, uint32_t first, uint32_t pages)
{
    /* Held pages mostly come in runs, so the very next one is the best guess. */
    for (uint32_t end = pages, guess = first + 1; end - first > 1; guess = (first + end) / 2)
        *(is_held_before(uffd, area, guess) ? &end : &first) = guess;
    return first;
}
