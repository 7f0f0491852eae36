#pragma once

#include "attach/service.h"
#include "contract/range_set.h"

#include <sys/queue.h>

struct farpage_region {
    void *address;
    size_t bytes;
    bool standalone;
    bool inherited; /* Standalone, and the parent's. */
    LIST_ENTRY(farpage_region) link;
};

/* NULL if the process runs without the shim. It fails if that is of another release. */
int region_find_shim(const struct service **service, struct error *error);

/* Gives it an address. Under the shim, the hook on mmap() has it paged. */
int region_map(struct farpage_region *region, struct error *error);
