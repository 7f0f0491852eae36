#pragma once

#include "base/error.h"
#include "net/link.h"

#include <stdint.h>

/* Where slabs come from: a memory server, or this process's own memory for the embedded store. */
struct lender {
    struct link *link; /* NULL for the embedded store, which uses the fields below. */
    int numa_node;
    uint64_t capacity;
    uint64_t lent;
};

struct loan {
    struct slab slab; /* From a server. */
    uint8_t *memory;  /* From the embedded store. */
};

const char *lender_name(const struct lender *lender);
uint64_t lender_slab_bytes(const struct lender *lender);

/* -ENOSPC: full for now. These block for as long as a server is frozen. */
int lender_borrow(struct lender *lender, struct loan *loan, struct error *error);
int lender_return(struct lender *lender, const struct loan *loan, struct error *error);
