#include "base/limit.h"
#include "base/quantity.h"
#include "memory/numa_placement.h"
#include "net/wire/deadline.h"
#include "ops/metrics.h"
#include "ops/systemd.h"
#include "options.h"
#include "options/command.h"
#include "rdma/listener.h"
#include "rdma/offer.h"
#include "settings/headroom.h"
#include "tcp/listener.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define GOODBYE_TIMEOUT (2 * SECOND)

enum {
    DRAIN_CHECK_MS = 20
};

static int choose_endpoint(const struct options *options, union endpoint *endpoint,
                           struct error *error)
{
    char name[ADDRESS_TEXT_BYTES];
    address_format(&options->listen, name);
    int status = tcp_listener_resolve(&options->listen, endpoint, error);
    if (status < 0)
        return error_set(error, status, "--listen '%s': %s", name, error->text);
    if (!endpoint_is_loopback(endpoint) && !options->key_file && !options->captive &&
        !options->no_auth)
        return error_set(
            error, -EACCES,
            "--listen '%s': anyone who can connect could use this server; give --key-file a key "
            "from `farpage keygen`, or, if you trust the network, add --no-auth",
            name);
    return 0;
}

static int load_key(const struct options *options, struct server *server, struct error *error)
{
    static struct pool_key key;
    if (options->captive) {
        if (options->key_file || options->no_auth)
            return error_set(
                error, -EINVAL,
                "--captive reads the key from stdin; leave out --key-file and --no-auth");
        server->key = &key;
        int status = pool_key_receive(STDIN_FILENO, &key, error);
        return status < 0 ? error_set(error, status, "--captive, on stdin: %s", error->text) : 0;
    }
    if (!options->key_file)
        return 0;
    if (options->no_auth)
        return error_set(error, -EINVAL,
                         "--no-auth lends to anyone, and --key-file only to those with the key; "
                         "leave out one of them");
    server->key = &key;
    return pool_key_load(options->key_file, &key, error);
}

static int choose_capacity(uint64_t *capacity, struct error *error)
{
    struct headroom *headroom;
    int status = headroom_open("", &headroom);
    if (status < 0)
        return *capacity ? 0
                         : error_set(error, status,
                                     "cannot tell how much memory is free (%s); give --capacity",
                                     strerror(-status));
    uint64_t free_bytes = headroom_measure(headroom).free;
    headroom_close(headroom);

    if (*capacity == 0)
        *capacity = max_u64(free_bytes / 2, SLAB_BYTES);
    else if (*capacity > free_bytes)
        log_line(LOG_WARN,
                 "--capacity is more than the %s that is free; lower it, or the kernel may kill "
                 "the server as it fills",
                 SIZE_TEXT(free_bytes));
    return 0;
}

/* Call before any thread starts, so that they all inherit the mask. */
static int watch_stop_signals(struct error *error)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    int descriptor = signalfd(-1, &stops, SFD_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, -errno, "cannot watch for signals: %s", strerror(errno));
    return descriptor;
}

/* Likewise. Slurm signals every step at once, while the job may still have work to save. */
static int watch_stdin_alone(void)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return STDIN_FILENO;
}

/* Waits once for new connections. True if a signal has come, or stdin has ended. */
static bool serve_control(struct server *server, int stops, int tcp, int wait_ms)
{
    enum {
        STOP,
        TCP,
        RDMA
    };
    struct rdma_event_channel *rdma = server->rdma_events;
    struct pollfd watched[] = {
        [STOP] = {.fd = stops, .events = POLLIN},
        [TCP] = {.fd = tcp, .events = POLLIN},
        [RDMA] = {.fd = rdma ? rdma->fd : -1, .events = POLLIN},
    };
    if (poll(watched, COUNT_OF(watched), wait_ms) <= 0)
        return false;
    if (watched[TCP].revents)
        tcp_listener_accept(server, tcp);
    if (watched[RDMA].revents)
        rdma_listener_handle_event(server);
    struct signalfd_siginfo stop;
    if (!watched[STOP].revents)
        return false;
    ssize_t length = read(stops, &stop, sizeof stop);
    return stops == STDIN_FILENO ? length <= 0 : length > 0;
}

static void log_what_is_held(struct server *server, const char *reason)
{
    struct wire_server_usage server_usage;
    struct wire_job *jobs = job_table_survey(&server->job_table, &server_usage);
    log_line(LOG_WARN, "stopping %s, with %s still lent", reason, SIZE_TEXT(server_usage.lent));
    for (uint32_t i = 0; jobs && i < server_usage.jobs + server_usage.lost_jobs; i++) {
        if (jobs[i].held > 0)
            log_line(LOG_WARN, "job %s loses the %s that it held here", jobs[i].name,
                     SIZE_TEXT(jobs[i].held));
    }
    free(jobs);
}

/* Connections are still taken, because a job may have to resume before it can leave. */
static void drain(struct server *server, int stops, int tcp, uint64_t timeout)
{
    job_table_drain(&server->job_table, true);
    uint64_t lent = slab_allocator_usage(&server->allocator).lent;
    if (lent > 0)
        log_line(LOG_WARN,
                 "waiting up to %s for jobs to move %s away; a second signal stops at once",
                 DURATION_TEXT(timeout), SIZE_TEXT(lent));

    struct deadline deadline = deadline_after(timeout);
    bool insisted = false;
    while (slab_allocator_usage(&server->allocator).health != WIRE_HEALTH_DRAINED) {
        if (insisted || deadline_remaining(&deadline) == 0) {
            log_what_is_held(server, insisted ? "on a second signal" : "after --drain-timeout");
            return;
        }
        insisted = serve_control(server, stops, tcp, DRAIN_CHECK_MS);
    }
}

/* A pager outlives its program by a moment, and should not see its server vanish. */
static void await_goodbyes(struct server *server)
{
    struct deadline deadline = deadline_after(GOODBYE_TIMEOUT);
    while (job_table_usage(&server->job_table).jobs > 0 && deadline_remaining(&deadline) > 0)
        clock_sleep(DRAIN_CHECK_MS * MILLISECOND);
}

static int serve(struct options *options, struct error *error)
{
    /* Static, because connections' threads use it until the process is gone. */
    static struct server server;
    /* For the same reason, OpenSSL must not clean up at exit. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    /* Otherwise libibverbs refuses to free the regions and queues of a removed device. */
    setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", false);

    union endpoint endpoint;
    int status = load_key(options, &server, error);
    if (status == 0)
        status = choose_endpoint(options, &endpoint, error);
    if (status == 0)
        status = numa_placement_apply(options->numa_node, &endpoint, error);
    if (status < 0)
        return status;
    int tcp = tcp_listener_open(&endpoint, error);
    if (tcp < 0)
        return tcp;
    int stops = options->captive ? watch_stdin_alone() : watch_stop_signals(error);
    status = stops < 0 ? stops : choose_capacity(&options->capacity, error);
    if (status < 0)
        return status;

    if (getentropy(&server.welcome.instance, sizeof server.welcome.instance) != 0)
        return error_set(error, -errno, "cannot draw a random number: %s", strerror(errno));

    options_warn_of_unknown_variables();
    limit_raise(RLIMIT_NOFILE);
    limit_raise(RLIMIT_MEMLOCK);
    status = slab_allocator_init(&server.allocator, options->capacity);
    if (status < 0)
        return error_set(error, status,
                         "cannot reserve addresses for %s (%s); lower --capacity, or check "
                         "`ulimit -v` and vm.overcommit_memory",
                         SIZE_TEXT(options->capacity), strerror(-status));
    server.allocator.quota = options->quota - options->quota % SLAB_BYTES;
    server.allocator.registered_memory = options->registered_memory;
    job_table_init(&server.job_table, &server.allocator, options->grace);
    connection_limit_init(&server.connection_limit, options->max_connections);
    server.handshake_timeout = options->handshake_timeout;
    server.welcome.preamble = wire_own_preamble();
    server.welcome.slab_bytes = SLAB_BYTES;
    status = workers_start(options->workers, options->queueing, &server.workers, error);
    if (status < 0)
        return status;
    rdma_offer_open(&server, &endpoint, options->rdma_traffic_class);
#if HAVE_METRICS
    if (options->has_metrics)
        status = metrics_start(&server, &options->metrics_listen, error);
    if (status < 0)
        return status;
#endif

    char name[ADDRESS_TEXT_BYTES];
    log_line(LOG_INFO, "lending up to %s", SIZE_TEXT(server.allocator.capacity));
    printf("listening on %s\n", endpoint_format(&endpoint, name));
    fflush(stdout);
    systemd_notify("READY=1");
    while (!serve_control(&server, stops, tcp, -1))
        continue;
    systemd_notify("STOPPING=1");
    if (options->captive)
        await_goodbyes(&server);
    else
        drain(&server, stops, tcp, options->drain_timeout);
    return 0;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error;
    int status = options_load(&options, argc, argv, &error);
    log_configure("farpage-memserver", options.log, NULL);
    if (status < 0 || options.help)
        return command_exit_status(status, &error);
    if (options.version)
        printf("farpage-memserver %s (protocol version %d)\n", FARPAGE_VERSION, WIRE_VERSION);
    else
        status = serve(&options, &error);
    return command_exit_status(status, &error);
}
