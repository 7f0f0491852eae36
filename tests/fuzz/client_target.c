/*
 * What servers say to a job and to an administrator. The input is a struct plan, and then a chunk
 * for each connection that the client makes.
 */
#include "sockets.h"

#include "../../cli/pool/admin_connection.h"
#include "net/rdma/data_path.h"
#include "net/rdma/route.h"
#include "net/rpc/rpc.h"
#include "net/session/handle_table.h"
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

int __wrap_stream_connect(const union endpoint *endpoint, struct deadline *deadline);
int __wrap_stream_connect(const union endpoint *endpoint, struct deadline *deadline)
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

static void start_one_sided(struct carrier *carrier, const struct transfer *transfer)
{
    (void)carrier, (void)transfer;
    one_sided_transfers++;
}

static int finish_one_sided(struct carrier *carrier, struct error *reason)
{
    (void)carrier, (void)reason;
    int count = one_sided_transfers;
    one_sided_transfers = 0;
    return count;
}

static bool may_wait(struct carrier *carrier)
{
    return carrier != NULL;
}

static void close_one_sided(struct carrier *carrier)
{
    close(carrier->descriptor);
}

typeof(rdma_carrier_open) __wrap_rdma_carrier_open;
int __wrap_rdma_carrier_open(const struct peer *peer, struct arena *arena, uint32_t depth,
                             struct carrier **carrier, struct error *reason)
{
    (void)peer, (void)arena, (void)reason;
    static const struct carrier_operations operations = {start_one_sided, finish_one_sided,
                                                         may_wait, close_one_sided};
    static struct carrier direct;
    direct = (struct carrier){&operations, eventfd(0, EFD_CLOEXEC), depth};
    *carrier = &direct;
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
    struct console console;
    bool is_open = succeeded(console_open(&console, &address, key(), TIMEOUT, &error));
    assert(!is_open || !key());
    while (is_open && succeeded(console_call(&console, WIRE_SURVEY, &error))) {
        assert(console_health(&console)[0]);
        assert(console.report.news.lent <= console.report.news.capacity);
        for (size_t i = 0; i < console.job_count; i++) {
            const struct wire_job *job = &console.jobs[i];
            assert(memchr(job->title, 0, sizeof job->title));
            for (size_t at = 0; job->name[at]; at++)
                assert(isprint((unsigned char)job->name[at]));
        }
    }
    console_close(&console);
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
                  : choice == 2 ? link_poll(link, STANCE_CAN_LEAVE, &error)
                  : choice == 3 ? link_resume(link, TIMEOUT, &error)
                                : link_renew(link, TIMEOUT, &error));
        uint64_t bytes = link_slab_bytes(link);
        assert(bytes > 0 && bytes % MIB == 0 && bytes <= 8 * MIB);
    }
    link_close(link);
}

/* Each buffer is of exactly its size, so that AddressSanitizer sees a reply that overruns it. */
static void carry(struct carrier *carrier, struct handle *handle)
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
        while (started < TRANSFERS && started - finished < carrier->depth)
            carrier->operations->start(carrier, &transfers[started++]);
        carrier->operations->prepare_wait(carrier);
        count = carrier->operations->advance(carrier, &error);
        if (!succeeded(count))
            break;
        assert(finished + (size_t)count <= started);
    }
    carrier->operations->close(carrier);
    for (size_t i = 0; i < TRANSFERS; i++)
        free(transfers[i].buffer);
}

static const struct peer peer = {.name = "server", .timeout = TIMEOUT};

static void play_transfers(void)
{
    struct carrier *carrier;
    if (succeeded(tcp_carrier_open(&peer, DEPTH, false, &carrier, &error)))
        carry(carrier, NULL);
}

static void play_handles(void)
{
    struct deadline deadline = deadline_after(TIMEOUT);
    struct handles *handles = handles_create(&peer);
    struct handle *handle = handles_add(handles, 0);
    struct carrier *carrier;
    if (succeeded(handles_connect(handles, &error))) {
        succeeded(handles_settle(handles, &deadline, &error));
        if (succeeded(relay_open(&peer, NULL, DEPTH, &carrier, &error)))
            carry(carrier, handle);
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
