/*
 * Only READs raise completions. A send queue completes in order, and a READ is answered only once
 * the WRITEs before it are in the server's memory, so each finishes every transfer up to itself.
 * A group of READs therefore needs only its last signalled. Every batch ends in a signalled READ,
 * which frees the queue's entries, and a request that fails raises a completion in any case.
 */
#include "net/rdma/data_path.h"

#include "net/rdma/connection.h"
#include "net/transfer/arena.h"
#include "net/transfer/watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    COMPLETIONS_PER_POLL = 32,
    /* A WRITE may need a READ to confirm it. */
    WORK_REQUESTS_PER_TRANSFER = 2,
};

struct rdma_data_path {
    struct data_path data_path;
    const struct peer *peer;
    struct rdma_connection connection;
    uint8_t *scratch;
    uint64_t started; /* A work request's id is this count, itself included. */
    uint64_t finished;
    uint64_t reported;
    uint64_t checked_at;
    bool ended;
    enum ibv_wc_status failure;
    const void *last_group;
    uint32_t batch_length;
    struct rdma_work batch[];
};

static struct rdma_data_path *rdma_data_path_of(struct data_path *data_path)
{
    return (struct rdma_data_path *)data_path;
}

static void add_work(struct rdma_data_path *rdma, enum ibv_wr_opcode opcode, const uint8_t *buffer,
                     uint32_t length, uint64_t remote_address, uint32_t remote_key)
{
    struct rdma_work *work = &rdma->batch[rdma->batch_length];
    work->local = (struct ibv_sge){(uintptr_t)buffer, length, rdma->connection.region->lkey};
    work->request = (struct ibv_send_wr){
        .wr_id = rdma->started,
        .sg_list = &work->local,
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = opcode == IBV_WR_RDMA_READ ? IBV_SEND_SIGNALED : 0,
        .wr.rdma = {remote_address, remote_key},
    };
    if (rdma->batch_length++ > 0)
        work[-1].request.next = &work->request;
}

static void start(struct data_path *data_path, const struct transfer *transfer)
{
    struct rdma_data_path *rdma = rdma_data_path_of(data_path);
    if (rdma->batch_length > 0 && transfer->group && transfer->group == rdma->last_group)
        rdma->batch[rdma->batch_length - 1].request.send_flags = 0;
    rdma->last_group = transfer->group;
    rdma->started++;
    add_work(rdma, transfer->kind == TRANSFER_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
             transfer->buffer, transfer->length, transfer->slab.remote_address + transfer->offset,
             transfer->slab.remote_key);
}

static int post_batch(struct rdma_data_path *rdma)
{
    const struct ibv_send_wr *last = &rdma->batch[rdma->batch_length - 1].request;
    if (last->opcode == IBV_WR_RDMA_WRITE)
        add_work(rdma, IBV_WR_RDMA_READ, rdma->scratch, 1, last->wr.rdma.remote_addr,
                 last->wr.rdma.rkey);
    rdma->batch_length = 0;
    struct ibv_send_wr *refused;
    /* Providers disagree on the sign. */
    return -abs(ibv_post_send(rdma->connection.id->qp, &rdma->batch[0].request, &refused));
}

static void poll_completions(struct rdma_data_path *rdma)
{
    struct ibv_wc completions[COMPLETIONS_PER_POLL];
    int count = COMPLETIONS_PER_POLL;
    while (count == COMPLETIONS_PER_POLL) {
        count = ibv_poll_cq(rdma->connection.completions, COMPLETIONS_PER_POLL, completions);
        if (count < 0)
            rdma->failure = IBV_WC_GENERAL_ERR;
        for (int i = 0; i < count && rdma->failure == IBV_WC_SUCCESS; i++) {
            rdma->failure = completions[i].status;
            if (rdma->failure == IBV_WC_SUCCESS)
                rdma->finished = completions[i].wr_id;
        }
    }
}

static void check_connection(struct rdma_data_path *rdma)
{
    rdma->ended |= rdma_connection_has_ended(&rdma->connection);
    rdma->checked_at = clock_now();
}

static int advance(struct data_path *data_path, struct error *error)
{
    struct rdma_data_path *rdma = rdma_data_path_of(data_path);
    int status = rdma->batch_length > 0 ? post_batch(rdma) : 0;
    if (status < 0)
        return peer_lost(rdma->peer, status, error);

    poll_completions(rdma);
    int count = (int)(rdma->finished - rdma->reported);
    rdma->reported = rdma->finished;
    if (count > 0)
        return count;

    if (rdma->failure != IBV_WC_SUCCESS)
        return error_set(error, -EIO,
                         "lost the connection to server %s (RDMA: %s); check the server's log and "
                         "the network",
                         rdma->peer->name, ibv_wc_status_str(rdma->failure));
    if (clock_now() - rdma->checked_at > CHECK_CONNECTION_EVERY)
        check_connection(rdma);
    return rdma->ended ? peer_lost(rdma->peer, -ECONNRESET, error) : 0;
}

/* Old notifications are cleared here, where there is time, and not when a reply has arrived. */
static bool prepare_wait(struct data_path *data_path)
{
    struct rdma_data_path *rdma = rdma_data_path_of(data_path);
    check_connection(rdma);
    if (rdma_connection_arm(&rdma->connection) < 0)
        rdma->failure = IBV_WC_GENERAL_ERR;
    /* What completed before the request raises no notification. */
    poll_completions(rdma);
    return rdma->finished == rdma->reported && rdma->failure == IBV_WC_SUCCESS && !rdma->ended;
}

static void close_data_path(struct data_path *data_path)
{
    if (data_path->descriptor >= 0)
        close(data_path->descriptor);
    rdma_connection_close(&rdma_data_path_of(data_path)->connection);
    free(data_path);
}

int rdma_data_path_open(const struct peer *peer, struct arena *arena, uint32_t depth,
                        struct data_path **data_path, struct error *error)
{
    static const struct data_path_operations operations = {
        .start = start,
        .advance = advance,
        .prepare_wait = prepare_wait,
        .close = close_data_path,
    };
    struct rdma_data_path *rdma = calloc(1, sizeof *rdma + (depth + 1) * sizeof rdma->batch[0]);
    if (!rdma)
        return out_of_memory(error);
    struct deadline deadline = deadline_after(peer->timeout);
    int status = rdma_connection_open(&rdma->connection, peer, WIRE_DATA, arena,
                                      depth * WORK_REQUESTS_PER_TRANSFER, &deadline, error);
    if (status < 0) {
        free(rdma);
        return status;
    }
    rdma->peer = peer;
    rdma->scratch = arena_scratch(arena);
    rdma->data_path.operations = &operations;
    rdma->data_path.depth = rdma->connection.work_requests / WORK_REQUESTS_PER_TRANSFER;

    const int sources[] = {rdma->connection.notifications->fd, rdma->connection.events->fd};
    status = rdma->data_path.descriptor = watcher_open(sources, COUNT_OF(sources));
    if (status < 0) {
        close_data_path(&rdma->data_path);
        return error_set(error, status,
                         "cannot open a channel to server %s (%s); raise `ulimit -n`", peer->name,
                         strerror(-status));
    }
    *data_path = &rdma->data_path;
    return 0;
}
