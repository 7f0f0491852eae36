#include "cached_server.h"

#include "base/clock.h"
#include "net/rdma/data_path.h"
#include "net/transfer/handle.h"
#include "net/wire/peer.h"

#include <stdlib.h>

void need_device(void)
{
    if (!server_fixture_rdma_host())
        cr_skip_test("TEST_RDMA_ADDRESS does not name the address of an RDMA device");
}

void start_with_cache(struct server_fixture *server, const char *size)
{
    setenv("FARPAGE_MEMSERVER_REGISTERED_MEMORY", size, 1);
    server_fixture_start(server, "64M");
}

void job_poll(struct job *job)
{
    cr_assert_eq(link_poll(job->link, WIRE_CAN_LEAVE, &job->error), 0, "%s", job->error.text);
}

struct slab job_await_handle(struct job *job, struct slab slab)
{
    if (!slab.handle)
        return slab;
    for (uint64_t start = clock_now(); !handle_acquire(slab.handle, false, &slab); job_poll(job)) {
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
        for (int i = 0; i < 8; i++)
            job_move(job, TRANSFER_READ, slab, 0, PAGE_BYTES);
    }
    handle_release(slab.handle);
    return slab;
}

int job_try_key(struct job *job, enum transfer_kind kind, struct slab slab)
{
    struct data_path *data_path;
    cr_assert_eq(rdma_data_path_open(link_peer(job->link), job->arena, 1, &data_path, &job->error),
                 0, "%s", job->error.text);
    struct transfer transfer = {
        .kind = kind, .slab = slab, .length = PAGE_BYTES, .buffer = job->memory};
    data_path->operations->start(data_path, &transfer);
    int count;
    for (uint64_t start = clock_now();
         (count = data_path->operations->advance(data_path, &job->error)) == 0;
         clock_sleep(MILLISECOND))
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
    data_path->operations->close(data_path);
    return count < 0 ? count : 0;
}
