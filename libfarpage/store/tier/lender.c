#include "store/tier/lender.h"

#include "base/quantity.h"
#include "settings/settings.h"

#include <errno.h>
#include <numa.h>
#include <string.h>
#include <sys/mman.h>

const char *lender_name(const struct lender *lender)
{
    if (lender->link)
        return link_name(lender->link);
    return lender->disk ? lender->disk->name : "the embedded store";
}

uint64_t lender_slab_bytes(const struct lender *lender)
{
    if (lender->link)
        return link_slab_bytes(lender->link);
    return lender->disk ? lender->disk->slab_bytes : lender->slab_bytes;
}

int lender_borrow(struct lender *lender, struct loan *loan, struct error *error)
{
    *loan = (struct loan){0};
    if (lender->link)
        return link_borrow_slab(lender->link, &loan->slab, error);
    if (lender->disk)
        return disk_file_take_slab(lender->disk, &loan->slab.remote_address, error);

    void *memory = MAP_FAILED;
    if (lender->lent + lender->slab_bytes <= lender->capacity)
        memory = mmap(NULL, lender->slab_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                      -1, 0);
    if (memory == MAP_FAILED) {
        return error_set(error, -ENOSPC,
                         "the embedded store is full at %s: it lives in this machine's memory; "
                         "name a disk with --spill-dir, or a memory server with --servers",
                         SIZE_TEXT(lender->lent));
    }
    if (lender->numa_node != ANY_NUMA_NODE)
        numa_tonode_memory(memory, lender->slab_bytes, lender->numa_node);
    madvise(memory, lender->slab_bytes, MADV_HUGEPAGE);
    lender->lent += lender->slab_bytes;
    loan->memory = memory;
    return 0;
}

int lender_return(struct lender *lender, const struct loan *loan, struct error *error)
{
    if (lender->link)
        return link_return_slab(lender->link, &loan->slab, error);
    if (lender->disk) {
        disk_file_give_slab(lender->disk, loan->slab.remote_address);
        return 0;
    }

    if (munmap(loan->memory, lender->slab_bytes) != 0)
        return error_set(error, -errno, "cannot shrink the embedded store: %s", strerror(errno));
    lender->lent -= lender->slab_bytes;
    return 0;
}
