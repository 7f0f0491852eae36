#include "job.h"

#include "base/clock.h"
#include "net/rdma/connection.h"
#include "net/rdma/route.h"
#include "settings/settings.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct server_fixture server;
static struct job job;

static void need_device(void)
{
    if (!server_fixture_rdma_host())
        cr_skip_test("TEST_RDMA_ADDRESS does not name the address of an RDMA device");
}

/* As for a user who is not root, here and in the servers started from now on. */
static void limit_locked_memory(uint64_t bytes)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
    cr_assert_eq(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    cr_assert_eq(syscall(SYS_capset, &header, sets), 0);
    cr_assert_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}), 0);
}

static void assert_settles_on(enum transport requested, enum transport expected)
{
    server.address.transport = requested;
    job_open(&job, &server.address, 64, LONG_TIMEOUT);
    cr_assert_eq(link_transport(job.link), expected);
    job_check_round_trip(&job, job_borrow(&job), 1);
    job_close(&job);
}

static void assert_rdma_refused(const char *remedy)
{
    server.address.transport = TRANSPORT_RDMA;
    cr_assert_lt(link_open(&server.address, NULL, LONG_TIMEOUT, &job.link, &job.error), 0);
    char name[ADDRESS_TEXT_BYTES];
    assert_contains(job.error.text, address_format(&server.address, name));
    assert_contains(job.error.text, remedy);
    assert_contains(job.error.text, "tcp://");
}

Test(rdma, an_address_without_a_device_means_tcp_or_an_error)
{
    const char *const arguments[] = {"--listen=127.0.0.1:0", "--capacity=4M", NULL};
    cr_assert(server_fixture_launch(&server, arguments));
    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_TCP);
    assert_rdma_refused("cannot use RDMA");
    server_fixture_stop(&server);
}

Test(rdma, it_is_chosen_unless_tcp_is_asked_for, .init = need_device)
{
    server_fixture_start(&server, "8M");
    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_RDMA);
    assert_settles_on(TRANSPORT_TCP, TRANSPORT_TCP);
    server_fixture_stop(&server);
}

Test(rdma, a_wildcard_listener_serves_it, .init = need_device)
{
    const char *const arguments[] = {"--listen=0.0.0.0:0", "--capacity=8M", "--no-auth", NULL};
    cr_assert(server_fixture_launch(&server, arguments));
    snprintf(server.address.host, HOST_BYTES, "%s", server_fixture_rdma_host());
    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_RDMA);
    snprintf(server.address.host, HOST_BYTES, "127.0.0.1");
    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_RDMA);
    server_fixture_stop(&server);
}

static struct wire_address address_of(const char *host)
{
    struct address address = {0};
    union endpoint found[MAX_ENDPOINTS];
    snprintf(address.host, HOST_BYTES, "%s", host);
    cr_assert_gt(endpoint_resolve(&address, found, &job.error), 0);
    return endpoint_to_wire(found);
}

static void assert_candidates(const char *named, const char *expected)
{
    struct wire_address address = address_of(named);
    struct peer peer = {
        .endpoint = endpoint_from_wire(&address),
        .welcome = {.rdma_ports = {4, 6},
                    .rdma_address_count = 2,
                    .rdma_addresses = {address_of("192.0.2.1"), address_of("2001:db8::1")}}};
    union endpoint found[MAX_RDMA_CANDIDATES];
    char text[4 * ADDRESS_TEXT_BYTES] = "";
    char name[ADDRESS_TEXT_BYTES];
    size_t count = rdma_route_candidates(&peer, found);
    for (size_t i = 0; i < count; i++)
        sprintf(strchr(text, '\0'), "%s ", endpoint_format(&found[i], name));
    cr_assert_str_eq(text, expected);
}

Test(rdma, the_named_address_is_tried_first_only_if_the_server_lists_it)
{
    assert_candidates("2001:db8::1", "[2001:db8::1]:6 192.0.2.1:4 ");
    assert_candidates("203.0.113.1", "192.0.2.1:4 [2001:db8::1]:6 203.0.113.1:4 ");
}

Test(rdma, an_address_that_fails_does_not_hide_the_next, .init = need_device)
{
    server_fixture_start(&server, "8M");
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    struct peer peer = *link_peer(job.link);
    peer.welcome.rdma_address_count = 1;
    peer.welcome.rdma_addresses[0] = address_of("::1");
    peer.welcome.rdma_ports[1] = 1;
    cr_assert_eq(rdma_route_find(&peer, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    cr_assert(endpoint_same_host(&peer.rdma.endpoint, &peer.endpoint));
    job_close(&job);
    server_fixture_stop(&server);
}

/* What the device has made of a job's queue pair. */
static struct ibv_qp_attr query_queue_pair(int traffic_class)
{
    struct settings settings = {.connect_timeout = LONG_TIMEOUT,
                                .rdma_traffic_class = traffic_class};
    struct deadline deadline = deadline_after(LONG_TIMEOUT);
    struct rdma_connection connection;
    struct ibv_qp_attr found = {0};
    cr_assert_eq(link_open_for_job(&server.address, NULL, &settings, &job.link, &job.error), 0);
    cr_assert_eq(rdma_connection_open(&connection, link_peer(job.link), WIRE_DATA, NULL, 1,
                                      &deadline, &job.error),
                 0);
    if (connection.id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
        cr_skip_test("iWARP leaves both to TCP");
    cr_assert_eq(ibv_query_qp(connection.id->qp, &found,
                              IBV_QP_AV | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT,
                              &(struct ibv_qp_init_attr){0}),
                 0);
    rdma_connection_close(&connection);
    link_close(job.link);
    return found;
}

Test(rdma, queue_pairs_have_the_traffic_class_and_give_up_within_a_second, .init = need_device)
{
    setenv("FARPAGE_MEMSERVER_RDMA_TRAFFIC_CLASS", "106", 1);
    server_fixture_start(&server, "8M");
    struct ibv_qp_attr pair = query_queue_pair(NO_TRAFFIC_CLASS);
    cr_assert_eq(pair.ah_attr.grh.traffic_class, 106);
    cr_assert(pair.timeout > 0 &&
              (UINT64_C(4096) << pair.timeout) * (pair.retry_cnt + 1U) < SECOND);
    cr_assert_eq(query_queue_pair(40).ah_attr.grh.traffic_class, 40);
    server_fixture_stop(&server);
}

Test(rdma, transfers_go_on_while_the_server_is_frozen, .init = need_device)
{
    server_fixture_start(&server, "8M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&job);
    server_fixture_freeze(&server);
    for (uint8_t value = 0; value < 50; value++)
        job_check_round_trip(&job, slab, value);
    job_close(&job);
    server_fixture_stop(&server);
}

Test(rdma, channels_share_an_arena_under_the_usual_lock_limit, .init = need_device)
{
    server_fixture_start(&server, "8M");
    limit_locked_memory(8 * MIB);
    job_open(&job, &server.address, 64, LONG_TIMEOUT);
    struct slab slab = job_borrow(&job);
    struct job siblings[8];
    for (size_t i = 0; i < COUNT_OF(siblings); i++) {
        siblings[i] = job;
        cr_assert_eq(channel_open(job.link, job.arena, 64, &siblings[i].channel, &job.error), 0);
        job_check_round_trip(&siblings[i], slab, (uint8_t)i);
    }
    for (size_t i = 0; i < COUNT_OF(siblings); i++)
        channel_close(siblings[i].channel);
    job_close(&job);
    server_fixture_stop(&server);
}

/* Every queue here takes one page, so both ends pass the offset that Soft-iWARP cannot map. */
Test(rdma, a_process_holds_many_queues, .init = need_device)
{
    struct channel *channels[64];
    server_fixture_start(&server, "8M");
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    cr_assert_eq(link_transport(job.link), TRANSPORT_RDMA);
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        cr_assert_eq(channel_open(job.link, job.arena, 1, &channels[i], &job.error), 0, "%zu: %s",
                     i, job.error.text);
    job_check_round_trip(&job, job_borrow(&job), 1);
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        channel_close(channels[i]);
    job_close(&job);
    server_fixture_stop(&server);
}

Test(rdma, a_job_short_of_locked_memory_uses_tcp_or_is_told, .init = need_device)
{
    server_fixture_start(&server, "8M");
    limit_locked_memory(ARENA_BYTES / 2);
    cr_assert_eq(link_open(&server.address, NULL, LONG_TIMEOUT, &job.link, &job.error), 0);
    cr_assert_eq(arena_create(ARENA_BYTES, &job.arena), 0);
    cr_assert_eq(channel_open(job.link, job.arena, 4, &job.channel, &job.error), -ENOMEM);
    assert_contains(job.error.text, "ulimit -l");
    arena_destroy(job.arena);
    link_close(job.link);

    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_TCP);
    server_fixture_stop(&server);
}

Test(rdma, a_server_short_of_locked_memory_offers_only_tcp, .init = need_device)
{
    limit_locked_memory(4 * MIB);
    server_fixture_start(&server, "64M");
    server_fixture_await_log(&server, "serving only TCP");
    assert_settles_on(TRANSPORT_AUTO, TRANSPORT_TCP);
    assert_rdma_refused("ulimit -l");
    server_fixture_stop(&server);
}

/* rdma-core maps each queue of a software device, so queues that are never freed show here. */
static size_t count_device_mappings(void)
{
    char path[64];
    char line[512];
    snprintf(path, sizeof path, "/proc/%d/maps", server.pid);
    FILE *maps = fopen(path, "re");
    cr_assert_not_null(maps);
    size_t count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/dev/infiniband/") != NULL;
    fclose(maps);
    return count;
}

Test(rdma, departed_jobs_leave_no_queues_or_pinned_memory, .init = need_device)
{
    server_fixture_start(&server, "8M");
    size_t before = count_device_mappings();
    for (int i = 0; i < 5; i++)
        assert_settles_on(TRANSPORT_RDMA, TRANSPORT_RDMA);
    for (uint64_t start = clock_now();
         count_device_mappings() > before || process_status(server.pid, "VmPin:") >= 4 * KIB;
         clock_sleep(10 * MILLISECOND))
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
    server_fixture_stop(&server);
}
