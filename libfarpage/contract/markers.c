#include "contract/markers.h"

#include "contract/raw.h"

#define ENTRY_WRITE_PROTECTED (UINT64_C(1) << 57)
#define ENTRY_PRESENT (UINT64_C(1) << 63)

static int protect(int uffd, struct range range, uint64_t mode)
{
    struct uffdio_writeprotect request = {{range.start, range_bytes(range)}, mode};
    return (int)raw_syscall(SYS_ioctl, uffd, UFFDIO_WRITEPROTECT, &request);
}

int markers_set(int uffd, struct range range)
{
    return protect(uffd, range, UFFDIO_WRITEPROTECT_MODE_WP);
}

int markers_clear(int uffd, struct range range)
{
    return protect(uffd, range, UFFDIO_WRITEPROTECT_MODE_DONTWAKE);
}

long pagemap_scan(int pagemap, struct range range, struct pm_scan_arg query,
                  struct page_region *found)
{
    query.size = sizeof query;
    query.start = range.start;
    query.end = range.end;
    query.vec = (uint64_t)found;
    query.vec_len = found != NULL;
    return raw_syscall(SYS_ioctl, pagemap, PAGEMAP_SCAN, &query);
}

void markers_force(int pagemap, struct range range)
{
    pagemap_scan(pagemap, range, (struct pm_scan_arg){.flags = PM_SCAN_WP_MATCHING}, NULL);
}

bool markers_read(int pagemap, uint64_t address, uint32_t count, uint64_t *entries)
{
    long bytes = (long)(count * sizeof *entries);
    return raw_syscall(SYS_pread64, pagemap, entries, bytes,
                       address / PAGE_BYTES * sizeof *entries) == bytes;
}

bool markers_is_missing(uint64_t entry)
{
    return !(entry & (ENTRY_WRITE_PROTECTED | ENTRY_PRESENT));
}
