/* The order in which a channel sends, and what a batch costs an RDMA device. */

#include "job.h"

#include <rdma/rdma_cma.h>

enum {
    BATCH = 32,
    GROUP = 8
};

static struct server_fixture server;
static struct job job;
static struct slab slab;
static struct transfer transfers[BATCH];

static struct ibv_context_ops device;
static int posts;
static int completions;

static int count_post(struct ibv_qp *pair, struct ibv_send_wr *work, struct ibv_send_wr **refused)
{
    posts++;
    return device.post_send(pair, work, refused);
}

static int count_completions(struct ibv_cq *queue, int most, struct ibv_wc *found)
{
    int count = device.poll_cq(queue, most, found);
    completions += count;
    return count;
}

static uint8_t *page_of(size_t index)
{
    return job.memory + index * PAGE_BYTES;
}

/* Each page of the slab holds its number plus one. */
static void open_job(uint32_t depth)
{
    server_fixture_start(&server, "8M");
    job_open(&job, &server.address, depth, LONG_TIMEOUT);
    slab = job_borrow(&job);
    for (size_t i = 0; i < BATCH; i++)
        memset(page_of(i), (int)i + 1, PAGE_BYTES);
    job_move(&job, TRANSFER_WRITE, slab, 0, BATCH * PAGE_BYTES);
}

static void close_job(void)
{
    job_close(&job);
    server_fixture_stop(&server);
}

static void open_counted_job(void)
{
    if (!server_fixture_rdma_host())
        cr_skip_test("TEST_RDMA_ADDRESS does not name the address of an RDMA device");
    open_job(BATCH);
    int count;
    struct ibv_context **devices = rdma_get_devices(&count);
    if (count != 1)
        cr_skip_test("there is more than one RDMA device");
    device = devices[0]->ops;
    devices[0]->ops.post_send = count_post;
    devices[0]->ops.poll_cq = count_completions;
    rdma_free_devices(devices);
}

static void submit(size_t index, struct transfer transfer)
{
    transfer.slab = slab;
    transfer.offset = (uint32_t)(index * PAGE_BYTES);
    transfer.length = PAGE_BYTES;
    transfer.buffer = page_of(index);
    memset(transfer.buffer, transfer.kind == TRANSFER_READ ? 0 : (int)index + 1, PAGE_BYTES);
    transfers[index] = transfer;
    channel_submit(job.channel, &transfers[index]);
}

/* Appends a letter for each transfer that finishes. */
static void reap(char *order)
{
    struct transfer *done;
    cr_assert_gt(job_await(&job, &done), 0, "%s", job.error.text);
    for (order += strlen(order); done; done = done->next) {
        cr_assert(is_filled_with(done->buffer, PAGE_BYTES, (uint8_t)(done - transfers + 1)));
        *order++ = (char)('a' + (done - transfers));
    }
}

static void drain(void)
{
    char order[BATCH + 1] = "";
    while (channel_outstanding(job.channel) > 0)
        reap(order);
}

Test(batch, urgent_transfers_pass_those_that_wait_and_not_each_other)
{
    char order[BATCH + 1] = "";
    open_job(1);
    for (size_t i = 0; i < 5; i++)
        submit(i, (struct transfer){.kind = TRANSFER_READ, .is_urgent = i == 2 || i == 4});
    reap(order);
    submit(5, (struct transfer){.kind = TRANSFER_READ, .is_urgent = true});
    for (int i = 0; i < 3; i++)
        reap(order);
    submit(6, (struct transfer){.kind = TRANSFER_READ});
    submit(7, (struct transfer){.kind = TRANSFER_READ, .is_urgent = true});
    while (channel_outstanding(job.channel) > 0)
        reap(order);
    cr_assert_str_eq(order, "cefahbdg");
    close_job();
}

Test(batch, writes_take_one_post_and_one_completion)
{
    open_counted_job();
    for (size_t i = 0; i < BATCH; i++)
        submit(i, (struct transfer){.kind = TRANSFER_WRITE});
    drain();
    cr_assert_eq(posts, 1);
    cr_assert_eq(completions, 1);
    close_job();
}

/* Together the rounds are longer than the send queue, whose silent entries must come free. */
Test(batch, reads_take_one_post_and_one_completion_for_each_group)
{
    open_counted_job();
    for (int round = 1; round <= 8; round++) {
        for (size_t i = 0; i < BATCH; i++)
            submit(i, (struct transfer){.kind = TRANSFER_READ, .group = &transfers[i / GROUP]});
        drain();
        cr_assert_eq(posts, round);
        cr_assert_eq(completions, round * BATCH / GROUP);
    }
    close_job();
}

Test(batch, a_silent_read_that_is_refused_fails_its_group)
{
    open_counted_job();
    for (size_t i = 0; i < GROUP; i++)
        submit(i, (struct transfer){.kind = TRANSFER_READ, .group = &job});
    transfers[GROUP / 2].offset = SLAB_BYTES;
    struct transfer *done;
    job.sleeps_until_woken = false;
    cr_assert_lt(job_await(&job, &done), 0);
    close_job();
}
