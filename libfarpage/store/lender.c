#include "store/lender.h"

#include "base/quantity.h"
#include "base/settings.h"
#include "base/units.h"

#include <errno.h>
#include <numa.h>
#include <string.h>
#include <sys/mman.h>

#define EMBEDDED_SLAB_BYTES (2 * MIB)

const char *lender_name(const struct lender *lender)
{
    return lender->link ? link_name(lender->link) : "the embedded store";
}

uint64_t lender_slab_bytes(const struct lender *lender)
{
    return lender->link ? link_slab_bytes(lender->link) : EMBEDDED_SLAB_BYTES;
}

int lender_borrow(struct lender *lender, struct loan *loan, struct error *error)
{
    *loan = (struct loan){0};
    if (lender->link)
        return link_borrow_slab(lender->link, &loan->slab, error);

    void *memory = MAP_FAILED;
    if (lender->lent + EMBEDDED_SLAB_BYTES <= lender->capacity)
        memory = mmap(NULL, EMBEDDED_SLAB_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        char size[QUANTITY_TEXT_BYTES];
        return error_set(error, -ENOSPC,
                         "the embedded store is full at %s: it lives in this machine's memory; "
                         "name a memory server with --servers",
                         size_format(lender->lent, size));
    }
    if (lender->numa_node != ANY_NUMA_NODE)
        numa_tonode_memory(memory, EMBEDDED_SLAB_BYTES, lender->numa_node);
    madvise(memory, EMBEDDED_SLAB_BYTES, MADV_HUGEPAGE);
    lender->lent += EMBEDDED_SLAB_BYTES;
    loan->memory = memory;
    return 0;
}

int lender_return(struct lender *lender, const struct loan *loan, struct error *error)
{
    if (lender->link)
        return link_return_slab(lender->link, &loan->slab, error);

    if (munmap(loan->memory, EMBEDDED_SLAB_BYTES) != 0)
        return error_set(error, -errno, "cannot shrink the embedded store: %s", strerror(errno));
    lender->lent -= EMBEDDED_SLAB_BYTES;
    return 0;
}
