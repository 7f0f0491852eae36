#include "keyed.h"

#include <stdlib.h>

struct server_fixture server;
struct job job;
struct pool_key key;

void keyed_choose_key(const char *file, struct pool_key *chosen)
{
    struct error error;
    cr_assert_eq(pool_key_generate(file, &error), 0, "%s", error.text);
    cr_assert_eq(pool_key_load(file, chosen, &error), 0, "%s", error.text);
    setenv("FARPAGE_MEMSERVER_KEY_FILE", file, 1);
}

void keyed_start_server(void)
{
    keyed_choose_key("pool.key", &key);
    server_fixture_start(&server, "16M");
}

struct slab keyed_open_job(const struct address *address)
{
    job_open_as(&job, address, &(struct credentials){&key, JOB_NAME}, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&job);
    job_check_round_trip(&job, slab, 1);
    return slab;
}

void keyed_expect_page(struct slab slab)
{
    channel_close(job.channel);
    cr_assert_eq(channel_open(job.link, job.arena, 4, &job.channel, &job.error), 0, "%s",
                 job.error.text);
    memset(job.memory, 0, PAGE_BYTES);
    job_move(&job, TRANSFER_READ, slab, 0, PAGE_BYTES);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 1));
}

void keyed_end(void)
{
    job_close(&job);
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

int keyed_listen(struct address *address)
{
    union endpoint endpoint = {
        .ipv4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    socklen_t bytes = endpoint_bytes(&endpoint);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, &endpoint.any, bytes) != 0 ||
        listen(listener, SOMAXCONN) != 0 || getsockname(listener, &endpoint.any, &bytes) != 0)
        cr_assert_fail("cannot listen");
    *address = (struct address){"127.0.0.1", endpoint_port(&endpoint), TRANSPORT_TCP};
    return listener;
}
