#pragma once

#include "base/error.h"
#include "net/session/link.h"
#include "store/disk/file.h"

#include <stdint.h>

/* Where slabs come from: a memory server, the disk file or, with neither, this process's memory. */
struct lender {
    struct link *link;
    struct disk_file *disk;
    int numa_node; /* The rest is for memory. */
    uint64_t slab_bytes;
    uint64_t capacity;
    _Atomic uint64_t lent;
};

/* Servers are numbered from 0. These two are the local tier, and are in no mask of servers. */
enum {
    LENDER_DISK = MAX_SERVERS,
    LENDER_MEMORY,
};

struct loan {
    struct slab slab; /* From a server. From the disk, `remote_address` is its offset there. */
    uint8_t *memory;
};

const char *lender_name(const struct lender *lender);
uint64_t lender_slab_bytes(const struct lender *lender);

/* -ENOSPC: full for now. These block for as long as a server is frozen. */
int lender_borrow(struct lender *lender, struct loan *loan, struct error *error);
int lender_return(struct lender *lender, const struct loan *loan, struct error *error);
