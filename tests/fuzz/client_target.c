/*
 * What servers say to a job and to an administrator. The input is a struct plan, and then a chunk
 * for each connection that the client makes.
 */
#include "sockets.h"

#include "../../cli/pool/admin_connection.h"
#include "net/rdma/data_path.h"
#include "net/rdma/route.h"
#include "net/rpc/relay.h"
#include "net/rpc/rpc.h"
#include "net/session/handle_table.h"
#include "net/session/link.h"
#include "net/tcp/data_path.h"
#include "net/transfer/handle.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TIMEOUT (60 * SECOND)

enum {
    DEPTH = 3,
    TRANSFERS = 6,
    STEPS = 8
};

struct plan {
    uint8_t scene;
    uint8_t has_key;
    uint8_t is_welcomed; /* If so, each chunk follows a sound welcome. */
    uint8_t step;
    uint8_t choices[STEPS];
};

/* It is never called: the connections come from the input. */
static const struct address address = {"127.0.0.1", DEFAULT_PORT, TRANSPORT_TCP};

static struct plan plan;
static struct input chunks;
static struct error error;

int __wrap_socket_connect(const union endpoint *endpoint, struct deadline *deadline);
int __wrap_socket_connect(const union endpoint *endpoint, struct deadline *deadline)
{
    (void)endpoint, (void)deadline;
    struct wire_welcome welcome = {wire_own_preamble(), .slab_bytes = 4 * MIB};
    struct input head = {(uint8_t *)&welcome, plan.is_welcomed % 2 ? sizeof welcome : 0};
    return chunks.size ? sockets_open(head, input_chunk(&chunks)) : -ECONNREFUSED;
}

/* Both drivers of TCP feed one parser, and the relay's calls may go over either transport. */
int __wrap_tcp_drive_by_uring(void);
int __wrap_tcp_drive_by_uring(void)
{
    return -ENOSYS;
}

int __wrap_rpc_open_rdma(void);
int __wrap_rpc_open_rdma(void)
{
    return -ENOMEM;
}

/* One-sided transfers have no reply to parse, so here they finish at once. */
static int one_sided_transfers;

static void start_one_sided(struct data_path *data_path, const struct transfer *transfer)
{
    (void)data_path, (void)transfer;
    one_sided_transfers++;
}

static int finish_one_sided(struct data_path *data_path, struct error *reason)
{
    (void)data_path, (void)reason;
    int count = one_sided_transfers;
    one_sided_transfers = 0;
    return count;
}

static bool may_wait(struct data_path *data_path)
{
    return data_path != NULL;
}

static void close_one_sided(struct data_path *data_path)
{
    close(data_path->descriptor);
}

typeof(rdma_data_path_open) __wrap_rdma_data_path_open;
int __wrap_rdma_data_path_open(const struct peer *peer, struct arena *arena, uint32_t depth,
                               struct data_path **data_path, struct error *reason)
{
    (void)peer, (void)arena, (void)reason;
    static const struct data_path_operations operations = {start_one_sided, finish_one_sided,
                                                           may_wait, close_one_sided};
    static struct data_path direct;
    direct = (struct data_path){&operations, eventfd(0, EFD_CLOEXEC), depth};
    *data_path = &direct;
    return 0;
}

/* A failure must come with a message. */
static bool succeeded(int status)
{
    assert(status >= 0 || error.text[0]);
    error.text[0] = '\0';
    return status >= 0;
}

static const struct pool_key *key(void)
{
    static const struct pool_key any = {{1}};
    return plan.has_key % 2 ? &any : NULL;
}

static void play_administrator(void)
{
    struct admin_connection admin_connection;
    bool is_open =
        succeeded(admin_connection_open(&admin_connection, &address, key(), TIMEOUT, &error));
    assert(!is_open || !key());
    while (is_open && succeeded(admin_connection_call(&admin_connection, WIRE_SURVEY, &error))) {
        assert(wire_health_names[admin_connection.report.server_usage.health][0]);
        assert(admin_connection.report.server_usage.lent <=
               admin_connection.report.server_usage.capacity);
        for (size_t i = 0; i < admin_connection.job_count; i++) {
            const struct wire_job *job = &admin_connection.jobs[i];
            assert(memchr(job->title, 0, sizeof job->title));
            for (size_t at = 0; job->name[at]; at++)
                assert(isprint((unsigned char)job->name[at]));
        }
    }
    admin_connection_close(&admin_connection);
}

static void play_job(void)
{
    struct link *link;
    struct slab slab = {0};
    if (!succeeded(
            link_open(&address, &(struct credentials){key(), "job"}, TIMEOUT, &link, &error)))
        return;
    assert(!key());
    for (size_t i = 0; i < STEPS; i++) {
        uint8_t choice = plan.choices[i] % 5;
        succeeded(choice == 0   ? link_borrow_slab(link, &slab, &error)
                  : choice == 1 ? link_return_slab(link, &slab, &error)
                  : choice == 2 ? link_poll(link, WIRE_CAN_LEAVE, &error)
                  : choice == 3 ? link_resume(link, TIMEOUT, &error)
                                : link_renew(link, TIMEOUT, &error));
        uint64_t bytes = link_slab_bytes(link);
        assert(bytes > 0 && bytes % MIB == 0 && bytes <= 8 * MIB);
    }
    link_close(link);
}

/* Each buffer is of exactly its size, so that AddressSanitizer sees a reply that overruns it. */
static void carry(struct data_path *data_path, struct handle *handle)
{
    struct transfer transfers[TRANSFERS];
    for (size_t i = 0; i < TRANSFERS; i++) {
        uint8_t choice = plan.choices[i];
        uint32_t length = choice == UINT8_MAX ? MAX_TRANSFER_BYTES : 1 + choice / 2U;
        transfers[i] = (struct transfer){.kind = choice % 2 ? TRANSFER_WRITE : TRANSFER_READ,
                                         .slab.handle = handle,
                                         .length = length,
                                         .buffer = calloc(1, length)};
    }
    size_t started = 0;
    size_t finished = 0;
    for (int count = 0; finished < TRANSFERS; finished += (size_t)count) {
        while (started < TRANSFERS && started - finished < data_path->depth)
            data_path->operations->start(data_path, &transfers[started++]);
        data_path->operations->prepare_wait(data_path);
        count = data_path->operations->advance(data_path, &error);
        if (!succeeded(count))
            break;
        assert(finished + (size_t)count <= started);
    }
    data_path->operations->close(data_path);
    for (size_t i = 0; i < TRANSFERS; i++)
        free(transfers[i].buffer);
}

static const struct peer peer = {.name = "server", .timeout = TIMEOUT};

static void play_transfers(void)
{
    struct data_path *data_path;
    if (succeeded(tcp_data_path_open(&peer, DEPTH, false, &data_path, &error)))
        carry(data_path, NULL);
}

static void play_handles(void)
{
    struct deadline deadline = deadline_after(TIMEOUT);
    struct handles *handles = handles_create(&peer);
    struct handle *handle = handles_add(handles, 0);
    struct data_path *data_path;
    if (succeeded(handles_connect(handles, &error))) {
        succeeded(handles_settle(handles, &deadline, &error));
        if (succeeded(relay_open(&peer, NULL, DEPTH, &data_path, &error)))
            carry(data_path, handle);
        assert(handle->users == 0);
        while (succeeded(handles_settle(handles, &deadline, &error)))
            continue;
    }
    handles_destroy(handles);
}

static void play_addresses(void)
{
    struct peer met = {.endpoint.ipv4.sin_family = AF_INET};
    union endpoint found[MAX_RDMA_CANDIDATES];
    input_take(&chunks, &met.welcome, sizeof met.welcome);
    size_t count = rdma_route_candidates(&met, found);
    for (size_t i = 0; i < count; i++) {
        struct wire_address sent = endpoint_to_wire(&found[i]);
        union endpoint received = endpoint_from_wire(&sent);
        assert(endpoint_port(&found[i]) != 0 && endpoint_same_host(&received, &found[i]));
    }
}

void fuzz(struct input input)
{
    static void (*const scenes[])(void) = {play_administrator, play_job, play_transfers,
                                           play_handles, play_addresses};
    input_take(&input, &plan, sizeof plan);
    chunks = input;
    sockets_reset(plan.step);
    scenes[plan.scene % COUNT_OF(scenes)]();
    sockets_reset(0);
}
