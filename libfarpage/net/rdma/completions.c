/*
 * Soft-iWARP's library refuses a queue that the kernel puts at the offset SIW_INVAL_UOBJ_KEY. The
 * kernel gives out the lowest free offset, so every retry would fail alike. Each process therefore
 * starts with a queue that it never uses, and that reaches past that offset.
 */
#include "net/rdma/completions.h"

#include "base/mutex.h"
#include "net/rdma/device.h"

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

int completions_prepare(struct ibv_context *device)
{
    SCOPED_MUTEX(&lock);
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

int completions_create_pair(struct rdma_cm_id *id, struct ibv_pd *domain, uint32_t sends,
                            uint32_t receives, struct ibv_comp_channel **notifications,
                            struct ibv_cq **completions)
{
    int status = completions_prepare(id->verbs);
    if (status < 0)
        return status;
    if (notifications) {
        *notifications = ibv_create_comp_channel(id->verbs);
        if (!*notifications || fcntl((*notifications)->fd, F_SETFL, O_NONBLOCK) != 0)
            return verbs_failure();
    }
    *completions = ibv_create_cq(id->verbs, (int)(sends + receives), NULL,
                                 notifications ? *notifications : NULL, 0);
    struct ibv_qp_init_attr shape = {
        .send_cq = *completions,
        .recv_cq = *completions,
        .cap = {.max_send_wr = sends,
                .max_recv_wr = receives ? receives : 1,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    return *completions && rdma_create_qp(id, domain, &shape) == 0 ? 0 : verbs_failure();
}
