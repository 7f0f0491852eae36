/* Servers that are slow, gone or short of memory, and sessions that end under a call. */
#include "probing.h"

#include "base/clock.h"
#include "net/rpc/reply_path.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static const enum reply_path paths[] = {REPLY_FETCHED, REPLY_SENT, REPLY_ADAPTIVE};
static struct probe probes[COUNT_OF(paths)][CALLS_IN_FLIGHT];

TestSuite(rdma_trouble, .init = need_device);

/* Returns how many READs a call made before it went to sleep for good. */
static uint64_t call_frozen_server(struct rpc_client *client)
{
    struct rpc_counts before = rpc_rdma_counts(client);
    struct rpc_call *done;
    server_fixture_freeze(&server);
    probe_start(client, probes[0], (struct probe_request){.reply_bytes = 4096}, 0);
    while (probe_idle(client, 50) || rpc_rdma_counts(client).receives == before.receives)
        cr_assert_leq(rpc_rdma_counts(client).reads - before.reads, EAGER_FETCHES);
    server_fixture_thaw(&server);
    probe_await(client, &done);
    return rpc_rdma_counts(client).reads - before.reads;
}

Test(rdma_trouble, a_slow_server_sends_its_replies_until_it_is_quick_again)
{
    begin_session();
    struct rpc_client *client = open_client(REPLY_ADAPTIVE);
    for (int i = 0; i < CALLS_TO_SWITCH; i++)
        cr_assert_eq(call_frozen_server(client), EAGER_FETCHES);
    cr_assert_eq(call_frozen_server(client), 0);
    cr_assert_eq(rpc_rdma_counts(client).server_sends, CALLS_TO_SWITCH);

    uint64_t start = clock_now();
    uint64_t receives;
    do {
        cr_assert_lt(clock_now() - start, NEVER, "no reply was fetched again");
        receives = rpc_rdma_counts(client).receives;
        probe_once(client, 8);
    } while (rpc_rdma_counts(client).receives > receives);
    cr_assert_eq(rpc_rdma_counts(client).server_sends, receives);
    client->operations->close(client);
    end_session();
}

static void await_reads(struct rpc_client *client, uint64_t count)
{
    uint64_t wanted = rpc_rdma_counts(client).reads + count;
    while (rpc_rdma_counts(client).reads < wanted)
        cr_assert(probe_idle(client, NEVER / MILLISECOND));
}

Test(rdma_trouble, a_client_that_only_fetches_slows_down_at_a_frozen_server)
{
    enum {
        PAUSES = 5
    };
    struct rpc_call *done;
    begin_session();
    struct rpc_client *client = open_client(REPLY_FETCHED);
    server_fixture_freeze(&server);
    probe_start(client, probes[0], (struct probe_request){.reply_bytes = 8}, 0);
    clock_sleep(5 * LONGEST_FETCH_PAUSE);
    await_reads(client, EAGER_FETCHES);

    /* The pause before the next read may already be over, so only those between reads count. */
    uint64_t start = clock_now();
    await_reads(client, PAUSES + 1);
    cr_assert_geq(clock_now() - start, PAUSES * LONGEST_FETCH_PAUSE);
    server_fixture_thaw(&server);
    probe_await(client, &done);
    cr_assert_eq(rpc_rdma_counts(client).receives, 0);
    client->operations->close(client);
    end_session();
}

static void open_clients(struct rpc_client *clients[COUNT_OF(paths)])
{
    for (size_t path = 0; path < COUNT_OF(paths); path++)
        clients[path] = open_client(paths[path]);
}

static void fill_with_slow_calls(struct rpc_client *clients[COUNT_OF(paths)])
{
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct rpc_call *done;
        struct error error;
        for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
            probe_start(clients[path], &probes[path][i],
                        (struct probe_request){MAX_PROBE_MICROSECONDS, 4096, 0}, 0);
        cr_assert_eq(clients[path]->operations->reap(clients[path], &done, &error), 0);
    }
}

/* Returns how many calls finished first. */
static int await_failures(struct rpc_client *clients[COUNT_OF(paths)])
{
    int finished = 0;
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct rpc_call *done;
        struct error error;
        for (int count; (count = await_calls(clients[path], &done, &error)) > 0;)
            finished += count;
        assert_contains(error.text, link_name(session));
        clients[path]->operations->close(clients[path]);
    }
    return finished;
}

Test(rdma_trouble, a_killed_server_fails_its_calls)
{
    struct rpc_client *clients[COUNT_OF(paths)];
    begin_session();
    open_clients(clients);
    server_fixture_freeze(&server);
    fill_with_slow_calls(clients);
    server_fixture_kill(&server);
    cr_assert_eq(await_failures(clients), 0);
    end_session();
}

static uint64_t server_pinned_bytes(void)
{
    char path[64];
    char line[256];
    snprintf(path, sizeof path, "/proc/%d/status", server.pid);
    FILE *file = fopen(path, "re");
    cr_assert_not_null(file);
    uint64_t kib = 0;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "VmPin:", strlen("VmPin:")) == 0)
            kib = strtoull(line + strlen("VmPin:"), NULL, 10);
    }
    fclose(file);
    return kib * KIB;
}

/* The clients never look at their connections meanwhile, so the server gets no help from them. */
Test(rdma_trouble, a_session_is_cut_or_ended_with_calls_in_flight)
{
    struct rpc_client *clients[COUNT_OF(paths)];
    struct error error;
    begin_session();
    for (int round = 0; round < 3; round++) {
        open_clients(clients);
        cr_assert_eq(server_pinned_bytes(), COUNT_OF(paths) * 68 * KIB);
        fill_with_slow_calls(clients);
        cr_assert_eq(link_resume(session, NEVER, &error), 0, "%s", error.text);
        /* An area goes after the last task that uses it. */
        cr_assert_eq(server_pinned_bytes(), 0);
        await_failures(clients);
    }

    struct link *witness;
    cr_assert_eq(link_open(&server.address, NULL, NEVER, &witness, &error), 0, "%s", error.text);
    struct peer peer = *link_peer(session);
    for (size_t path = 0; path < COUNT_OF(paths); path++)
        cr_assert_eq(rpc_open_rdma(&peer, paths[path], &clients[path], &error), 0);
    fill_with_slow_calls(clients);
    link_close(session);
    session = witness;
    await_failures(clients);
    cr_assert_eq(rpc_open_rdma(&peer, REPLY_SENT, clients, &error), -ECONNREFUSED);
    assert_contains(error.text, wire_status_text(WIRE_NO_SESSION));
    end_session();
}

Test(rdma_trouble, a_server_short_of_locked_memory_says_so_and_serves_the_rest)
{
    struct rpc_client *clients[COUNT_OF(paths)];
    struct rpc_client *last;
    struct error error;
    prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
    begin_session();
    struct rlimit three_areas = {256 * KIB, 256 * KIB};
    cr_assert_eq(prlimit(server.pid, RLIMIT_MEMLOCK, &three_areas, NULL), 0);
    open_clients(clients);
    cr_assert_eq(rpc_open_rdma(link_peer(session), REPLY_ADAPTIVE, &last, &error), -ENOMEM, "%s",
                 error.text);
    assert_contains(error.text, "the server's `ulimit -l`");

    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        probe_once(clients[path], 8);
        clients[path]->operations->close(clients[path]);
    }
    for (uint64_t start = clock_now(); server_pinned_bytes() > 0; clock_sleep(10 * MILLISECOND))
        cr_assert_lt(clock_now() - start, NEVER, "a closed connection keeps its area");
    last = open_client(REPLY_ADAPTIVE);
    probe_once(last, 8);
    last->operations->close(last);
    end_session();
}
