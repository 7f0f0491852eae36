/*
 * Soft-iWARP's library refuses a queue that the kernel puts at the offset SIW_INVAL_UOBJ_KEY. The
 * kernel gives out the lowest free offset, so every retry would fail alike. Each process therefore
 * starts with a queue that it never uses, and that reaches past that offset.
 */
#include "net/rdma/completions.h"

#include "base/mutex.h"
#include "net/rdma/device.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/siw-abi.h>
#include <stdlib.h>

enum {
    SOFT_IWARP_VENDOR = 0x626d74,
    FILLER_ENTRIES = SIW_INVAL_UOBJ_KEY / sizeof(struct siw_cqe) + 1,
};

struct prepared {
    struct ibv_context *device;
    struct ibv_cq *filler;
    struct prepared *next;
};

static struct mutex lock;
static struct prepared *devices;

/* A peer that hangs up before it has seen the handshake's end can only reject. */
bool verbs_event_is_final(enum rdma_cm_event_type event)
{
    return event == RDMA_CM_EVENT_DISCONNECTED || event == RDMA_CM_EVENT_REJECTED ||
           event == RDMA_CM_EVENT_CONNECT_ERROR || event == RDMA_CM_EVENT_UNREACHABLE ||
           event == RDMA_CM_EVENT_DEVICE_REMOVAL;
}

static int prepare(struct ibv_context *device)
{
    for (const struct prepared *known = devices; known; known = known->next)
        if (known->device == device)
            return 0;

    /* This keeps it open for the regions and domains that outlive its removal. */
    if (!rdma_device_is_present(device))
        return -ENODEV;
    struct ibv_device_attr identity;
    int failure = ibv_query_device(device, &identity);
    if (failure)
        return -abs(failure);
    struct prepared *added = malloc(sizeof *added);
    if (!added)
        return -ENOMEM;
    *added = (struct prepared){.device = device, .next = devices};
    if (identity.vendor_id == SOFT_IWARP_VENDOR &&
        !(added->filler = ibv_create_cq(device, FILLER_ENTRIES, NULL, NULL, 0))) {
        int status = verbs_failure();
        free(added);
        return status;
    }
    devices = added;
    return 0;
}

int completions_prepare(struct ibv_context *device)
{
    mutex_lock(&lock);
    int status = prepare(device);
    mutex_unlock(&lock);
    return status;
}

struct ibv_comp_channel *completions_open_channel(struct ibv_context *device)
{
    struct ibv_comp_channel *channel = ibv_create_comp_channel(device);
    if (channel && fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) {
        ibv_destroy_comp_channel(channel);
        return NULL;
    }
    return channel;
}

struct ibv_cq *completions_create(struct ibv_context *device, int entries,
                                  struct ibv_comp_channel *notifications)
{
    int status = completions_prepare(device);
    if (status < 0) {
        errno = -status;
        return NULL;
    }
    return ibv_create_cq(device, entries, NULL, notifications, 0);
}
