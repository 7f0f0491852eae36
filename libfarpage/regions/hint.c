#include "attach/attachment.h"
#include "base/quantity.h"
#include "include/farpage.h"
#include "objects/heap/last_error.h"
#include "regions/standalone.h"

static struct range pages_of(enum request_kind kind, uint64_t start, uint64_t bytes)
{
    uint64_t end = min_u64(start + bytes, ADDRESS_LIMIT);
    if (start >= end)
        return (struct range){0};
    /* The rest of a page at either end may be in use. */
    if (kind == REQUEST_EVICT)
        return (struct range){page_ceil(start), page_floor(end)};
    return (struct range){page_floor(start), page_ceil(end)};
}

static int give(enum request_kind kind, const void *address, size_t bytes)
{
    struct error *error = failure_of_thread();
    if (bytes > UINTPTR_MAX - (uintptr_t)address)
        return error_set(error, -EINVAL, "%zu bytes from %p pass the end of memory", bytes,
                         address);
    struct range range = pages_of(kind, (uintptr_t)address, bytes);
    const struct service *shim;
    int status = region_find_shim(&shim, error);
    if (status < 0 || range_is_empty(range) || standalone_is_stray())
        return status;
    /* The shim leaves a small process unattached, with nothing to fetch or let go of. */
    if (shim && (kind == REQUEST_EVICT || kind == REQUEST_KEEP) &&
        (status = shim->demand(error)) < 0)
        return status;

    struct keep_answer answer = shim ? shim->hint(kind, range) : attachment_hint(kind, range);
    if (!answer.refused)
        return 0;
    return error_set(error, -ENOMEM,
                     "cannot keep %s local, because the job's budget allows %s in all: let go of "
                     "other memory, or raise --local-memory",
                     SIZE_TEXT(range_bytes(range)), SIZE_TEXT(answer.allowed_bytes));
}

int farpage_region_prefetch(const void *address, size_t bytes)
{
    return give(REQUEST_PREFETCH, address, bytes);
}

int farpage_region_evict(const void *address, size_t bytes)
{
    return give(REQUEST_EVICT, address, bytes);
}

int farpage_region_keep_local(const void *address, size_t bytes)
{
    return give(REQUEST_KEEP, address, bytes);
}

int farpage_region_let_go(const void *address, size_t bytes)
{
    return give(REQUEST_RELEASE, address, bytes);
}
