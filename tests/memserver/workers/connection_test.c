/* tcp_calls_serve() in this process, where latches decide when workers are free. */
#include "base/units.h"
#include "diagnostics/counters.h"
#include "latch.h"
#include "net/wire/socket_io.h"
#include "probe.h"
#include "tcp/calls.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct server server;
static struct session *session;
static struct latch latch;
static struct probe probes[2 * CALLS_IN_FLIGHT];

struct pair {
    int client_end;
    int server_end;
    pthread_t thread;
    uint64_t calls_at_return;
};

static void begin(void)
{
    struct error error;
    cr_assert_eq(slab_allocator_init(&server.allocator, SLAB_BYTES), 0);
    session = session_begin(&server.allocator, "test");
    cr_assert_not_null(session);
    cr_assert_eq(workers_start(1, QUEUE_SHARED, &server.workers, &error), 0);
}

static void end(void)
{
    session_end(session);
}

TestSuite(connection, .init = begin, .fini = end, .timeout = 120);

static void *serve(void *argument)
{
    struct pair *pair = argument;
    tcp_calls_serve(&server, session, pair->server_end);
    pair->calls_at_return = counters.calls;
    return NULL;
}

/* Neither socket takes a long frame in one piece. */
static void open_pair(struct pair *pair)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    for (int i = 0; i < 2; i++)
        cr_assert_eq(setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    *pair = (struct pair){.client_end = ends[0], .server_end = ends[1]};
    cr_assert_eq(pthread_create(&pair->thread, NULL, serve, pair), 0);
}

static struct rpc_client *open_client(struct pair *pair)
{
    struct rpc_client *client;
    struct error error;
    open_pair(pair);
    cr_assert_eq(rpc_adopt_tcp(&(struct peer){0}, pair->client_end, &client, &error), 0);
    return client;
}

static void await_all_read(const struct pair *pair)
{
    for (int unread = 1; unread > 0; clock_sleep(MILLISECOND))
        cr_assert_eq(ioctl(pair->server_end, FIONREAD, &unread), 0);
}

Test(connection, a_client_that_does_not_read_keeps_no_worker)
{
    struct pair deaf_pair;
    struct pair pair;
    struct rpc_client *deaf = open_client(&deaf_pair);
    struct rpc_client *client = open_client(&pair);

    struct rpc_call *done;
    struct error error;
    latch_hold(&latch, server.workers, 0);
    for (uint32_t i = 0; i < CALLS_IN_FLIGHT; i++)
        probe_start(&probes[i], deaf, (struct probe_request){0, MAX_CALL_BYTES, i}, 12);
    cr_assert_eq(deaf->operations->reap(deaf, &done, &error), 0);
    latch_open(&latch);
    while (counters.calls < CALLS_IN_FLIGHT)
        clock_sleep(MILLISECOND);

    for (uint32_t i = CALLS_IN_FLIGHT; i < COUNT_OF(probes); i++)
        probe_start(&probes[i], client, (struct probe_request){0, MAX_CALL_BYTES, i},
                    MAX_CALL_BYTES);
    probes_finish(client, CALLS_IN_FLIGHT);
    probes_finish(deaf, CALLS_IN_FLIGHT);

    deaf->operations->close(deaf);
    client->operations->close(client);
    pthread_join(deaf_pair.thread, NULL);
    pthread_join(pair.thread, NULL);
}

Test(connection, a_cut_waits_for_queued_calls_but_not_for_their_reader)
{
    struct pair pair;
    open_pair(&pair);
    latch_hold(&latch, server.workers, 0);
    for (uint32_t slot = 0; slot < CALLS_IN_FLIGHT; slot++)
        probe_send(pair.client_end, slot,
                   (struct probe_request){MAX_PROBE_MICROSECONDS, MAX_CALL_BYTES, 0});
    await_all_read(&pair);
    shutdown(pair.server_end, SHUT_RDWR);
    cr_assert_eq(pthread_tryjoin_np(pair.thread, NULL), EBUSY);
    latch_open(&latch);
    pthread_join(pair.thread, NULL);
    cr_assert_eq(pair.calls_at_return, CALLS_IN_FLIGHT);
}

Test(connection, a_slot_stays_taken_while_its_reply_is_unread)
{
    struct pair pair;
    open_pair(&pair);
    probe_send(pair.client_end, 0, (struct probe_request){.reply_bytes = MAX_CALL_BYTES});
    struct reply_frame frame;
    cr_assert_eq(socket_receive(pair.client_end, &frame, sizeof frame, NULL), 0);
    probe_send(pair.client_end, 0, (struct probe_request){0});
    pthread_join(pair.thread, NULL);
    cr_assert_eq(pair.calls_at_return, 1);
}
