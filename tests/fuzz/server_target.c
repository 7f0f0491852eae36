/*
 * One TCP connection to a server, from its first byte, beside a job that has two slabs. The input
 * is a struct plan, and then what the connection sends.
 */
#include "sockets.h"

#include "memory/registration.h"
#include "net/wire/proof.h"
#include "tcp/connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define INSTANCE UINT64_C(0x8e1f3c5a7b9d2e4f)

enum {
    SLABS = 3,
    JOBS_SLABS = 2
};

struct plan {
    uint8_t has_key;
    uint8_t signed_purpose; /* Unless 0, the bytes follow a sound hello of that job's. */
    uint8_t step;
};

static struct server server;
static bool is_serving;

/* On the heap, where AddressSanitizer guards their ends. */
static uint8_t *slabs[SLABS];

void fuzz_prepare(void)
{
    for (size_t i = 0; i < SLABS; i++)
        slabs[i] = aligned_alloc(PAGE_BYTES, SLAB_BYTES);
}

/* Wiping is slow, so this only checks that the slab was lent. */
int __wrap_madvise(void *slab, size_t bytes, int advice);
int __wrap_madvise(void *slab, size_t bytes, int advice)
{
    size_t known = 0;
    while (known < SLABS && slabs[known] != slab)
        known++;
    assert(known < SLABS && bytes == SLAB_BYTES && advice == MADV_DONTNEED);
    for (size_t i = server.allocator.lent / SLAB_BYTES; i < SLABS; i++)
        assert(server.allocator.slabs[i] != slab);
    return 0;
}

/* The connection's thread and the workers all run on libFuzzer's, so that a run can be repeated. */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    if (!is_serving)
        return __real_pthread_create(thread, attributes, routine, argument);
    routine(argument);
    return 0;
}

uint32_t __wrap_workers_new_origin(struct workers *workers);
uint32_t __wrap_workers_new_origin(struct workers *workers)
{
    (void)workers;
    return 0;
}

void __wrap_workers_submit(struct workers *workers, struct task *task);
void __wrap_workers_submit(struct workers *workers, struct task *task)
{
    (void)workers;
    task->run(task);
}

/* A device of sorts, so that calls reach the handle cache. LeakSanitizer sees what is not ended. */
struct ibv_pd *__wrap_ibv_alloc_pd(struct ibv_context *device);
struct ibv_pd *__wrap_ibv_alloc_pd(struct ibv_context *device)
{
    (void)device;
    return calloc(1, sizeof(struct ibv_pd));
}

int __wrap_ibv_dealloc_pd(struct ibv_pd *domain);
int __wrap_ibv_dealloc_pd(struct ibv_pd *domain)
{
    free(domain);
    return 0;
}

struct ibv_mr *__wrap_registration_begin(struct ibv_pd *domain, uint8_t *memory);
struct ibv_mr *__wrap_registration_begin(struct ibv_pd *domain, uint8_t *memory)
{
    assert(domain && memory && server.allocator.handles.used <= server.allocator.handles.limit);
    return calloc(1, sizeof(struct ibv_mr));
}

void __wrap_registration_end(struct ibv_mr *region);
void __wrap_registration_end(struct ibv_mr *region)
{
    free(region);
}

static void start_server(bool has_key)
{
    static const struct pool_key key = {{1}};
    static uint8_t *unlent[SLABS];
    memcpy(unlent, slabs, sizeof slabs);
    server = (struct server){
        .allocator = {.capacity = SLABS * SLAB_BYTES, .slabs = unlent},
        .key = has_key ? &key : NULL,
        .handshake_timeout = 60 * SECOND,
        .welcome = {wire_own_preamble(), .slab_bytes = SLAB_BYTES, .instance = INSTANCE},
    };
    mutex_init(&server.allocator.lock, RANK_SLAB_ALLOCATOR);
    handle_cache_init(&server.allocator.handles, 1);
    job_table_init(&server.job_table, &server.allocator, 0);
    connection_limit_init(&server.connection_limit, 8);
}

/* No thread has it, so a resumption can take it over at once. */
static struct tenant *admit_job(void)
{
    struct tenant *tenant = job_table_admit(&server.job_table, "job", "title", -1);
    session_domain(tenant_session(tenant), NULL);
    for (int i = 0; i < JOBS_SLABS; i++) {
        enum wire_status status =
            session_lend(tenant_session(tenant), true, &(struct wire_answer){0});
        assert(status == WIRE_OK);
    }
    return tenant;
}

static bool has_sent(const void *bytes, size_t count)
{
    struct input sent = sockets_sent();
    return memmem(sent.bytes, sent.size, bytes, count) != NULL;
}

void fuzz(struct input input)
{
    struct plan plan;
    input_take(&input, &plan, sizeof plan);
    start_server(plan.has_key % 2);
    struct tenant *tenant = admit_job();
    struct wire_token secret = session_token(tenant_session(tenant));
    struct wire_hello hello = {
        wire_own_preamble(), plan.signed_purpose % 8, tenant_number(tenant), 1, {0}};
    proof_sign(&hello, &secret);

    sockets_reset(plan.step);
    int socket =
        sockets_open((struct input){(uint8_t *)&hello, hello.purpose ? sizeof hello : 0}, input);
    is_serving = true;
    int status =
        tcp_connection_start(&server, socket, &(union endpoint){.ipv4.sin_family = AF_INET});
    is_serving = false;
    assert(status == 0 && !has_sent(&secret, sizeof secret));

    /* Only a resumption touches that job, and an outsider learns and changes nothing. */
    struct wire_server_usage server_usage = job_table_usage(&server.job_table);
    if (hello.purpose != WIRE_RESUMPTION || server.key)
        assert(server_usage.jobs == 1 && server_usage.lent == JOBS_SLABS * SLAB_BYTES);
    if (server.key && hello.purpose != WIRE_DATA && hello.purpose != WIRE_CALLS)
        assert(server_usage.health == WIRE_HEALTH_UP &&
               !has_sent(&(uint64_t){INSTANCE}, sizeof(uint64_t)));

    if (server_usage.jobs > 0)
        job_table_dismiss(&server.job_table, tenant);
    server_usage = job_table_usage(&server.job_table);
    assert(server_usage.lent == 0 && server_usage.jobs + server_usage.lost_jobs == 0 &&
           server.allocator.handles.used == 0);
    assert(server.connection_limit.admitted == 0 && server.connection_limit.pending_count == 0);
    sockets_reset(0);
}
