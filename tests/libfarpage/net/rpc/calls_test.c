#include "probing.h"

#include "../../base/seeded.h"
#include "base/clock.h"

#include <errno.h>
#include <stdio.h>

static const enum reply_path paths[] = {REPLY_FETCHED, REPLY_SENT, REPLY_ADAPTIVE};
static struct probe probes[CALLS_IN_FLIGHT];

TestSuite(rdma_calls, .init = need_device);

Test(rdma_calls, requests_and_replies_of_every_size_arrive_whole)
{
    /* Around the first fetch's end, a packet's and a page's, and the limit. */
    static const uint32_t sizes[] = {0, 1, 215, 216, 217, 984, 4056, 4096, 9001, MAX_CALL_BYTES};
    begin_session();
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct rpc_client *client = open_client(paths[path]);
        for (uint32_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            struct rpc_call *done;
            uint32_t size = i % COUNT_OF(sizes);
            probes[0].call.expects_long_reply = i != size;
            probe_start(client, &probes[0], (struct probe_request){0, sizes[size], i},
                        sizes[COUNT_OF(sizes) - 1 - size]);
            cr_assert_eq(probe_await(client, &done), 1);
        }
        client->operations->close(client);
    }
    end_session();
}

static void start_at_random(struct rpc_client *client, struct probe *probe, uint32_t number,
                            struct seeded *seeded)
{
    static const uint32_t work[] = {0, 0, 0, 300, MAX_PROBE_MICROSECONDS};
    static const uint32_t sizes[] = {0, 8, 8, 300, 4096};
    struct probe_request request = {SEEDED_PICK(seeded, work), SEEDED_PICK(seeded, sizes), number};
    probe->call.expects_long_reply = seeded_below(seeded, 4) == 0;
    probe_start(client, probe, request, SEEDED_PICK(seeded, sizes));
}

static uint64_t server_cpu_ticks(void)
{
    char path[64];
    char user[24];
    char system[24];
    snprintf(path, sizeof path, "/proc/%d/stat", server.pid);
    FILE *file = fopen(path, "re");
    cr_assert_not_null(file);
    cr_assert_eq(
        fscanf(file, "%*[^)]) %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %23s %23s", user, system),
        2);
    fclose(file);
    return strtoull(user, NULL, 10) + strtoull(system, NULL, 10);
}

static void await_idle_server(void)
{
    uint64_t start = clock_now();
    uint64_t before;
    do {
        cr_assert_lt(clock_now() - start, NEVER, "the server never rests");
        before = server_cpu_ticks();
        clock_sleep(200 * MILLISECOND);
    } while (server_cpu_ticks() != before);
}

Test(rdma_calls, calls_overtake_one_another_and_then_the_server_rests)
{
    enum {
        ENOUGH_TO_WRAP_THE_QUEUES = 150
    };
    struct seeded seeded = {{6}};
    begin_session();
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct rpc_client *client = open_client(paths[path]);
        uint32_t started = 0;
        uint32_t latest_finished = 0;
        bool was_overtaken = false;
        for (; started < CALLS_IN_FLIGHT; started++)
            start_at_random(client, &probes[started], started, &seeded);
        for (uint32_t finished = 0; finished < started;) {
            struct rpc_call *done;
            finished += (uint32_t)probe_await(client, &done);
            uint32_t finished_before = latest_finished;
            for (struct rpc_call *next; done; done = next) {
                struct probe *probe = done->owner;
                next = done->next;
                was_overtaken |= probe->request.seed < finished_before;
                latest_finished = (uint32_t)max_u64(latest_finished, probe->request.seed);
                if (started < ENOUGH_TO_WRAP_THE_QUEUES || !was_overtaken)
                    start_at_random(client, probe, started++, &seeded);
            }
        }
        if (paths[path] == REPLY_ADAPTIVE)
            await_idle_server();
        probe_once(client, 8);
        client->operations->close(client);
    }
    end_session();
}

/* Gives the server ever more time, until a first fetch finds the reply ready. */
static uint64_t reads_for_a_ready_reply(struct rpc_client *client, uint32_t bytes, bool expected)
{
    for (uint64_t pause = MILLISECOND; pause < NEVER; pause *= 2) {
        struct rpc_counts before = rpc_rdma_counts(client);
        struct rpc_call *done;
        struct error error;
        probes[0].call.expects_long_reply = expected;
        probe_start(client, &probes[0], (struct probe_request){.reply_bytes = bytes}, 0);
        cr_assert_eq(client->operations->reap(client, &done, &error), 0);
        clock_sleep(pause);
        probe_await(client, &done);
        struct rpc_counts after = rpc_rdma_counts(client);
        if (after.empty_reads == before.empty_reads)
            return after.reads - before.reads;
    }
    return 0;
}

Test(rdma_calls, a_ready_reply_takes_one_read_and_the_server_posts_no_send)
{
    enum {
        CALLS = 20
    };
    begin_session();
    struct rpc_client *client = open_client(REPLY_FETCHED);
    cr_assert_eq(reads_for_a_ready_reply(client, 216, false), 1);
    cr_assert_eq(reads_for_a_ready_reply(client, 217, false), 2);
    cr_assert_eq(reads_for_a_ready_reply(client, MAX_CALL_BYTES, false), 2);
    cr_assert_eq(reads_for_a_ready_reply(client, MAX_CALL_BYTES, true), 1);
    struct rpc_counts counts = rpc_rdma_counts(client);
    cr_assert_eq(counts.sends, counts.writes);
    cr_assert_eq(counts.server_sends, 0);
    /* With none posted, a send that the server had not counted would have broken the connection. */
    cr_assert_eq(counts.receives, 0);
    client->operations->close(client);

    client = open_client(REPLY_SENT);
    for (int i = 0; i < CALLS; i++)
        probe_once(client, 8);
    counts = rpc_rdma_counts(client);
    cr_assert_eq(counts.reads, 0);
    cr_assert_eq(counts.receives, CALLS);
    cr_assert_eq(counts.server_sends, CALLS - 1);
    client->operations->close(client);
    end_session();
}

Test(rdma_calls, a_refused_call_leaves_the_connection_and_an_overlong_reply_ends_it)
{
    begin_session();
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct rpc_client *client = open_client(paths[path]);
        struct rpc_call *done;
        struct error error;
        struct rpc_call unknown = {.procedure = (enum procedure)1000};
        client->operations->start(client, &unknown);
        cr_assert_eq(await_calls(client, &done, &error), 1);
        cr_assert_eq(unknown.status, WIRE_BAD_REQUEST);

        memset(probes[0].reply, 0, sizeof probes[0].reply);
        probe_start(client, &probes[0], (struct probe_request){.reply_bytes = 9, .seed = 1}, 0);
        probes[0].call.reply_capacity = 8;
        cr_assert_eq(await_calls(client, &done, &error), -EPROTO);
        assert_contains(error.text, "longer");
        cr_assert_eq(probes[0].reply[8], 0);
        cr_assert_eq(client->operations->reap(client, &done, &error), -EPROTO);
        client->operations->close(client);
    }
    end_session();
}
