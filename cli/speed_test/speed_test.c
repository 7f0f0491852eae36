#include "speed_test.h"

#include "base/clock.h"
#include "base/idle.h"
#include "net/session/channel.h"
#include "net/wire/peer.h"
#include "net/wire/pool_key.h"
#include "store/encode/codec.h"

#include <errno.h>
#include <openssl/rand.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#define PHASE_TIME (60 * MILLISECOND)

enum {
    IN_FLIGHT = 8,
    PAGES_PER_TRANSFER = MAX_TRANSFER_BYTES / PAGE_BYTES,
    FEWEST_SAMPLES = 9,
    MOST_SAMPLES = 1001,
    PAGE_STRIDE = 389, /* A prime, so that single pages come from all over the slab. */
};

static_assert((uint64_t)IN_FLIGHT * MAX_TRANSFER_BYTES <= MIB,
              "the transfers in flight do not overlap, even in the smallest slab");

struct speed_test {
    struct link *link;
    struct slab slab;
    struct arena *arena;
    struct channel *channel;
    struct idle idle;
    struct page_keys keys;
    struct codec codec;
    uint64_t last_nonce;
    uint8_t *pages;               /* Random, one for each page of the slab. */
    struct page_auth *page_auths; /* Likewise. */
    uint32_t written_pages;       /* A slow link has no time for all. */
    struct transfer transfers[IN_FLIGHT];
    struct error *error;
    int call_status;
};

/* The poll starts the lease without which a server that caches handles relays every transfer. */
static void *borrow(void *argument)
{
    struct speed_test *test = argument;
    test->call_status = link_borrow_slab(test->link, &test->slab, test->error);
    if (test->call_status == 0)
        test->call_status = link_poll(test->link, WIRE_CAN_LEAVE, test->error);
    return NULL;
}

/* A link's calls would wait for ever for a frozen server. */
static int borrow_in_time(struct speed_test *test, uint64_t timeout)
{
    pthread_t thread;
    int status = -pthread_create(&thread, NULL, borrow, test);
    if (status < 0)
        return error_set(test->error, status, "cannot start a thread; raise `ulimit -u`");

    struct timespec until = clock_timespec(clock_read(CLOCK_REALTIME) + timeout);
    if (pthread_timedjoin_np(thread, NULL, &until) == 0)
        return test->call_status;
    link_interrupt(test->link);
    pthread_join(thread, NULL);
    return peer_silent(link_peer(test->link), test->error);
}

static int equip(struct speed_test *test, const struct settings *settings)
{
    uint64_t bytes = link_slab_bytes(test->link);
    test->pages = malloc(bytes);
    test->page_auths = calloc(bytes / PAGE_BYTES, sizeof *test->page_auths);
    if (!test->pages || !test->page_auths ||
        arena_create((size_t)IN_FLIGHT * MAX_TRANSFER_BYTES, &test->arena) < 0)
        return error_set(test->error, -ENOMEM, "out of memory");
    if (RAND_bytes(test->pages, (int)bytes) != 1 ||
        RAND_bytes((uint8_t *)&test->keys, sizeof test->keys) != 1)
        return error_set(test->error, -EIO, "OpenSSL gives no random bytes");
    int status = codec_init(&test->codec, &test->keys, settings, test->error);
    if (status < 0)
        return status;
    return channel_open(test->link, test->arena, IN_FLIGHT, &test->channel, test->error);
}

static void encode(struct speed_test *test, uint32_t page, uint8_t *encoded)
{
    struct draft draft = {.page = test->pages + page * PAGE_BYTES, .length = PAGE_BYTES};
    struct page_auth *page_auth = &test->page_auths[page];
    page_auth->nonce = ++test->last_nonce;
    page_auth->tag = codec_encode(&test->codec, &draft, page_auth->nonce, encoded);
    test->written_pages = (uint32_t)max_u64(test->written_pages, page + 1);
}

/* Transfers finish in order, so `turn` finds a free one while fewer than IN_FLIGHT are out. */
static void submit(struct speed_test *test, enum transfer_kind kind, uint64_t turn, uint32_t first,
                   uint32_t count)
{
    struct transfer *transfer = &test->transfers[turn % IN_FLIGHT];
    *transfer = (struct transfer){
        .kind = kind,
        .slab = test->slab,
        .offset = first * (uint32_t)PAGE_BYTES,
        .length = count * (uint32_t)PAGE_BYTES,
        .buffer = arena_memory(test->arena) + turn % IN_FLIGHT * MAX_TRANSFER_BYTES,
    };
    for (uint32_t i = 0; kind == TRANSFER_WRITE && i < count; i++)
        encode(test, first + i, transfer->buffer + i * PAGE_BYTES);
    channel_submit(test->channel, transfer);
}

static int check(struct speed_test *test, const struct transfer *transfer)
{
    uint8_t page[PAGE_BYTES];
    for (uint32_t at = 0; transfer->kind == TRANSFER_READ && at < transfer->length;
         at += PAGE_BYTES) {
        struct page_auth page_auth = test->page_auths[(transfer->offset + at) / PAGE_BYTES];
        if (!codec_decode(&test->codec, transfer->buffer + at, PAGE_BYTES, page_auth, page))
            return error_set(test->error, -EBADMSG,
                             "server %s gave back a page that is wrong; keep jobs off it, and "
                             "check its memory and the network",
                             link_name(test->link));
    }
    return 0;
}

/* Waits as a fault handler does, until at least one transfer has finished. */
static int finish_some(struct speed_test *test)
{
    struct transfer *done;
    int status;
    idle_note_work(&test->idle);
    while ((status = channel_reap(test->channel, &done, test->error)) == 0) {
        struct pollfd channel = {.fd = channel_descriptor(test->channel), .events = POLLIN};
        if (!idle_keep_polling(&test->idle) && channel_prepare_wait(test->channel))
            poll(&channel, 1, PATIENCE_TICK_MS);
    }
    for (; status >= 0 && done; done = done->next)
        status = check(test, done);
    return status;
}

/* Goes round the slab's first `pages`. */
static int measure_rate(struct speed_test *test, enum transfer_kind kind, uint64_t pages,
                        uint64_t *rate)
{
    uint64_t start = clock_now();
    uint64_t turn = 0;
    int status = 0;
    do {
        for (; channel_outstanding(test->channel) < IN_FLIGHT; turn++)
            submit(test, kind, turn, (uint32_t)(turn * PAGES_PER_TRANSFER % pages),
                   PAGES_PER_TRANSFER);
        status = finish_some(test);
    } while (status == 0 && clock_now() - start < PHASE_TIME);
    while (status == 0 && channel_outstanding(test->channel) > 0)
        status = finish_some(test);
    *rate = turn * MAX_TRANSFER_BYTES * MILLISECOND / (clock_now() - start) * 1000;
    return status;
}

static int measure_latency(struct speed_test *test, uint64_t *latency)
{
    uint64_t times[MOST_SAMPLES];
    uint64_t start = clock_now();
    uint32_t count = 0;
    for (uint64_t now = start;
         count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now - start < PHASE_TIME); count++) {
        submit(test, TRANSFER_READ, 0, count * PAGE_STRIDE % test->written_pages, 1);
        int status = finish_some(test);
        if (status < 0)
            return status;
        times[count] = clock_now() - now;
        now += times[count];
    }
    qsort(times, count, sizeof times[0], compare_u64);
    *latency = times[count / 2];
    return 0;
}

int speed_test_link(const struct settings *settings, struct link *link,
                    struct speed_test_result *reading, struct error *error)
{
    struct wire_server_usage server_usage = link_server_usage(link);
    *reading = (struct speed_test_result){
        .free_bytes = server_usage.capacity - min_u64(server_usage.lent, server_usage.capacity),
    };
    struct speed_test test = {.link = link, .error = error};
    int status = borrow_in_time(&test, settings->connect_timeout);
    if (status == 0)
        status = equip(&test, settings);
    reading->transport = link_transport(link);
    if (status == 0)
        status = measure_rate(&test, TRANSFER_WRITE, link_slab_bytes(link) / PAGE_BYTES,
                              &reading->write_rate);
    if (status == 0)
        status = measure_rate(&test, TRANSFER_READ, test.written_pages, &reading->read_rate);
    if (status == 0)
        status = measure_latency(&test, &reading->latency);

    /* Polling may have left the caller's thread on one CPU. */
    if (test.idle.joined_at != 0)
        sched_setaffinity(0, sizeof test.idle.own_cpus, &test.idle.own_cpus);
    if (test.channel)
        channel_close(test.channel);
    if (test.arena)
        arena_destroy(test.arena);
    codec_destroy(&test.codec);
    free(test.page_auths);
    free(test.pages);
    return status;
}

int speed_test_server(const struct settings *settings, const struct address *address,
                      struct speed_test_result *reading, struct error *error)
{
    struct pool_key key;
    struct credentials credentials = {settings->key_file[0] ? &key : NULL, "farpage gauge"};
    struct link *link;
    int status = credentials.key ? pool_key_load(settings->key_file, &key, error) : 0;
    if (status == 0)
        status = link_open_for_job(address, &credentials, settings, &link, error);
    if (status != 0)
        return status;
    status = speed_test_link(settings, link, reading, error);
    link_close(link);
    return status;
}
