#include "net/transfer/arena.h"

#include "base/mutex.h"
#include "base/units.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

struct registration {
    struct ibv_mr *region;
    struct registration *next;
};

struct arena {
    uint8_t *memory;
    size_t mapped_bytes; /* The last page is scratch. */
    struct mutex lock;
    struct registration *registrations;
    atomic_bool is_exposed;
};

int arena_create(size_t bytes, struct arena **created)
{
    struct arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        return -ENOMEM;
    arena->mapped_bytes = page_ceil(bytes) + PAGE_BYTES;
    arena->memory =
        mmap(NULL, arena->mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena->memory == MAP_FAILED) {
        free(arena);
        return -ENOMEM;
    }
    /* After a fork, copy-on-write would part this process from the pages that a device uses. */
    madvise(arena->memory, arena->mapped_bytes, MADV_DONTFORK);
    *created = arena;
    return 0;
}

uint8_t *arena_memory(const struct arena *arena)
{
    return arena->memory;
}

bool arena_is_exposed(const struct arena *arena)
{
    return arena->is_exposed;
}

uint8_t *arena_scratch(const struct arena *arena)
{
    return arena->memory + arena->mapped_bytes - PAGE_BYTES;
}

int arena_register(struct arena *arena, struct ibv_context *device, struct ibv_mr **region)
{
    SCOPED_MUTEX(&arena->lock);
    for (const struct registration *known = arena->registrations; known; known = known->next) {
        *region = known->region;
        if (known->region->context == device)
            return 0;
    }

    /* On iWARP the answer to a READ arrives as a remote write. */
    unsigned access = IBV_ACCESS_LOCAL_WRITE;
    if (device->device->transport_type == IBV_TRANSPORT_IWARP) {
        access |= IBV_ACCESS_REMOTE_WRITE;
        arena->is_exposed = true;
    }

    struct registration *added = malloc(sizeof *added);
    struct ibv_pd *domain = added ? ibv_alloc_pd(device) : NULL;
    *region = domain ? ibv_reg_mr(domain, arena->memory, arena->mapped_bytes, access) : NULL;
    if (!*region) {
        int status = errno > 0 ? -errno : -ENOMEM;
        if (domain)
            ibv_dealloc_pd(domain);
        free(added);
        return status;
    }
    *added = (struct registration){*region, arena->registrations};
    arena->registrations = added;
    return 0;
}

void arena_destroy(struct arena *arena)
{
    for (struct registration *at = arena->registrations, *next; at; at = next) {
        struct ibv_pd *domain = at->region->pd;
        next = at->next;
        ibv_dereg_mr(at->region);
        ibv_dealloc_pd(domain);
        free(at);
    }
    munmap(arena->memory, arena->mapped_bytes);
    free(arena);
}
