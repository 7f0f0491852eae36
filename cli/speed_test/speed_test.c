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
    struct speed_test *speed_test = argument;
    speed_test->call_status =
        link_borrow_slab(speed_test->link, &speed_test->slab, speed_test->error);
    if (speed_test->call_status == 0)
        speed_test->call_status =
            link_poll(speed_test->link, DRAINABILITY_CAN_LEAVE, speed_test->error);
    return NULL;
}

/* A link's calls would wait for ever for a frozen server. */
static int borrow_in_time(struct speed_test *speed_test, uint64_t timeout)
{
    pthread_t thread;
    int status = -pthread_create(&thread, NULL, borrow, speed_test);
    if (status < 0)
        return error_set(speed_test->error, status, "cannot start a thread; raise `ulimit -u`");

    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    uint64_t wait = (uint64_t)until.tv_nsec + timeout;
    until = (struct timespec){until.tv_sec + (time_t)(wait / SECOND), (long)(wait % SECOND)};
    if (pthread_timedjoin_np(thread, NULL, &until) == 0)
        return speed_test->call_status;
    link_interrupt(speed_test->link);
    pthread_join(thread, NULL);
    return peer_silent(link_peer(speed_test->link), speed_test->error);
}

static int equip(struct speed_test *speed_test, const struct settings *settings)
{
    uint64_t bytes = link_slab_bytes(speed_test->link);
    speed_test->pages = malloc(bytes);
    speed_test->page_auths = calloc(bytes / PAGE_BYTES, sizeof *speed_test->page_auths);
    if (!speed_test->pages || !speed_test->page_auths ||
        arena_create((size_t)IN_FLIGHT * MAX_TRANSFER_BYTES, &speed_test->arena) < 0)
        return error_set(speed_test->error, -ENOMEM, "out of memory");
    if (RAND_bytes(speed_test->pages, (int)bytes) != 1 ||
        RAND_bytes((uint8_t *)&speed_test->keys, sizeof speed_test->keys) != 1)
        return error_set(speed_test->error, -EIO, "OpenSSL gives no random bytes");
    int status = codec_init(&speed_test->codec, &speed_test->keys, settings, speed_test->error);
    if (status < 0)
        return status;
    return channel_open(speed_test->link, speed_test->arena, IN_FLIGHT, &speed_test->channel,
                        speed_test->error);
}

static void encode(struct speed_test *speed_test, uint32_t page, uint8_t *encoded)
{
    struct draft draft = {.page = speed_test->pages + page * PAGE_BYTES, .length = PAGE_BYTES};
    struct page_auth *page_auth = &speed_test->page_auths[page];
    page_auth->nonce = ++speed_test->last_nonce;
    page_auth->tag = codec_encode(&speed_test->codec, &draft, page_auth->nonce, encoded);
    speed_test->written_pages = (uint32_t)max_u64(speed_test->written_pages, page + 1);
}

/* Transfers finish in order, so `turn` finds a free one while fewer than IN_FLIGHT are out. */
static void submit(struct speed_test *speed_test, enum transfer_kind kind, uint64_t turn,
                   uint32_t first, uint32_t count)
{
    struct transfer *transfer = &speed_test->transfers[turn % IN_FLIGHT];
    *transfer = (struct transfer){
        .kind = kind,
        .slab = speed_test->slab,
        .offset = first * (uint32_t)PAGE_BYTES,
        .length = count * (uint32_t)PAGE_BYTES,
        .buffer = arena_memory(speed_test->arena) + turn % IN_FLIGHT * MAX_TRANSFER_BYTES,
    };
    for (uint32_t i = 0; kind == TRANSFER_WRITE && i < count; i++)
        encode(speed_test, first + i, transfer->buffer + i * PAGE_BYTES);
    channel_submit(speed_test->channel, transfer);
}

static int check(struct speed_test *speed_test, const struct transfer *transfer)
{
    uint8_t page[PAGE_BYTES];
    for (uint32_t at = 0; transfer->kind == TRANSFER_READ && at < transfer->length;
         at += PAGE_BYTES) {
        struct page_auth page_auth = speed_test->page_auths[(transfer->offset + at) / PAGE_BYTES];
        if (!codec_decode(&speed_test->codec, transfer->buffer + at, PAGE_BYTES, page_auth, page))
            return error_set(speed_test->error, -EBADMSG,
                             "server %s gave back a page that is wrong; keep jobs off it, and "
                             "check its memory and the network",
                             link_name(speed_test->link));
    }
    return 0;
}

/* Waits as a fault handler does, until at least one transfer has finished. */
static int finish_some(struct speed_test *speed_test)
{
    struct transfer *done;
    int status;
    idle_note_work(&speed_test->idle);
    while ((status = channel_reap(speed_test->channel, &done, speed_test->error)) == 0) {
        struct pollfd channel = {.fd = channel_descriptor(speed_test->channel), .events = POLLIN};
        if (!idle_keep_polling(&speed_test->idle) && channel_prepare_wait(speed_test->channel))
            poll(&channel, 1, PATIENCE_TICK_MS);
    }
    for (; status >= 0 && done; done = done->next)
        status = check(speed_test, done);
    return status;
}

/* Goes round the slab's first `pages`. */
static int measure_rate(struct speed_test *speed_test, enum transfer_kind kind, uint64_t pages,
                        uint64_t *rate)
{
    uint64_t start = clock_now();
    uint64_t turn = 0;
    int status = 0;
    do {
        for (; channel_outstanding(speed_test->channel) < IN_FLIGHT; turn++)
            submit(speed_test, kind, turn, (uint32_t)(turn * PAGES_PER_TRANSFER % pages),
                   PAGES_PER_TRANSFER);
        status = finish_some(speed_test);
    } while (status == 0 && clock_now() - start < PHASE_TIME);
    while (status == 0 && channel_outstanding(speed_test->channel) > 0)
        status = finish_some(speed_test);
    *rate = turn * MAX_TRANSFER_BYTES * MILLISECOND / (clock_now() - start) * 1000;
    return status;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int measure_latency(struct speed_test *speed_test, uint64_t *latency)
{
    uint64_t times[MOST_SAMPLES];
    uint64_t start = clock_now();
    uint32_t count = 0;
    for (uint64_t now = start;
         count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now - start < PHASE_TIME); count++) {
        submit(speed_test, TRANSFER_READ, 0, count * PAGE_STRIDE % speed_test->written_pages, 1);
        int status = finish_some(speed_test);
        if (status < 0)
            return status;
        times[count] = clock_now() - now;
        now += times[count];
    }
    qsort(times, count, sizeof times[0], compare_times);
    *latency = times[count / 2];
    return 0;
}

int speed_test_link(const struct settings *settings, struct link *link,
                    struct speed_test_result *reading, struct error *error)
{
    struct server_usage server_usage = link_server_usage(link);
    *reading = (struct speed_test_result){
        .free_bytes = server_usage.capacity - min_u64(server_usage.lent, server_usage.capacity),
    };
    struct speed_test speed_test = {.link = link, .error = error};
    int status = borrow_in_time(&speed_test, settings->connect_timeout);
    if (status == 0)
        status = equip(&speed_test, settings);
    reading->transport = link_transport(link);
    if (status == 0)
        status = measure_rate(&speed_test, TRANSFER_WRITE, link_slab_bytes(link) / PAGE_BYTES,
                              &reading->write_rate);
    if (status == 0)
        status =
            measure_rate(&speed_test, TRANSFER_READ, speed_test.written_pages, &reading->read_rate);
    if (status == 0)
        status = measure_latency(&speed_test, &reading->latency);

    /* Polling may have left the caller's thread on one CPU. */
    if (speed_test.idle.joined_at != 0)
        sched_setaffinity(0, sizeof speed_test.idle.own_cpus, &speed_test.idle.own_cpus);
    if (speed_test.channel)
        channel_close(speed_test.channel);
    if (speed_test.arena)
        arena_destroy(speed_test.arena);
    codec_destroy(&speed_test.codec);
    free(speed_test.page_auths);
    free(speed_test.pages);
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
