#include "floor.h"

#include "../process/child.h"
#include "../process/loopback.h"
#include "../results/latency.h"
#include "../workload/splitmix.h"
#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/kernel_abi.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FILLER = 0x5a,
    NO_SOCKET = -1,
};

/* Each step is measured in a process of its own, whose end undoes its mappings and pinning. */
struct measurement {
    const struct floor_step *step;
    uint64_t bytes;
    char *area;
    char *source;
    int uffd;
    int server;
    struct floor_cost cost;
};

static void require(const struct measurement *run, bool done, const char *action)
{
    if (!done)
        stop_job("cannot measure the floor '%s': %s: %s", run->step->name, action, strerror(errno));
}

static void pin(struct measurement *run, size_t core)
{
    require(run, child_pin(core) == 0, "sched_setaffinity");
}

static char *map_area(struct measurement *run)
{
    char *area = mmap(NULL, run->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(run, area != MAP_FAILED, "mmap");
    madvise(area, run->bytes, MADV_NOHUGEPAGE);
    return area;
}

static char *map_watched_area(struct measurement *run, uint64_t mode)
{
    char *area = map_area(run);
    struct uffdio_register watch = {.range = {(uintptr_t)area, run->bytes}, .mode = mode};
    require(run, ioctl(run->uffd, UFFDIO_REGISTER, &watch) == 0, "UFFDIO_REGISTER");
    return area;
}

/* Only this program's own code faults here, which needs no privilege. */
static void prepare(struct measurement *run, uint64_t features, uint64_t mode)
{
    run->uffd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (run->uffd < 0)
        run->uffd = ioctl(open("/dev/userfaultfd", O_RDWR | O_CLOEXEC), USERFAULTFD_IOC_NEW, 0);
    require(run, run->uffd >= 0, "userfaultfd");
    struct uffdio_api api = {.api = UFFD_API, .features = features};
    require(run, ioctl(run->uffd, UFFDIO_API, &api) == 0, "UFFDIO_API");
    run->source = memset(map_area(run), FILLER, run->bytes);
    run->area = map_watched_area(run, mode);
}

static void install(struct measurement *run, uint64_t offset, const char *from, uint64_t bytes)
{
    struct uffdio_copy copy = {
        .dst = (uintptr_t)run->area + offset, .src = (uintptr_t)from, .len = bytes};
    require(run, ioctl(run->uffd, UFFDIO_COPY, &copy) == 0 || errno == EEXIST, "UFFDIO_COPY");
}

static void touch_in_no_order(struct measurement *run, bool write)
{
    static struct latencies touches;
    uint64_t pages = run->bytes / PAGE_BYTES;
    for (uint64_t i = 0; i < pages; i++) {
        volatile char *byte = run->area + permute(i, pages) * PAGE_BYTES;
        uint64_t start = clock_now();
        if (write)
            *byte = FILLER;
        bool right = *byte == FILLER;
        latencies_add(&touches, clock_now() - start);
        errno = EILSEQ;
        require(run, right, "reading a page");
    }
    run->cost.typical_us = latencies_quantile_us(&touches, 0.5);
    run->cost.p99_us = latencies_quantile_us(&touches, 0.99);
}

static void measure_first_touch(struct measurement *run)
{
    run->area = map_area(run);
    touch_in_no_order(run, true);
}

static void *handle_faults(void *argument)
{
    static _Alignas(PAGE_BYTES) char fetched[PAGE_BYTES];
    struct measurement *run = argument;
    if (run->step->placement == TWO_CORES)
        pin(run, 1);
    for (;;) {
        struct uffd_msg fault;
        require(run, read(run->uffd, &fault, sizeof fault) == sizeof fault, "reading a fault");
        uint64_t offset = page_floor(fault.arg.pagefault.address) - (uintptr_t)run->area;
        if (run->server != NO_SOCKET)
            require(run,
                    loopback_send(run->server, &offset, sizeof offset) == 0 &&
                        recv(run->server, fetched, PAGE_BYTES, MSG_WAITALL) == PAGE_BYTES,
                    "fetching a page");
        install(run, offset, run->server == NO_SOCKET ? run->source + offset : fetched, PAGE_BYTES);
    }
    return NULL;
}

static void start_thread(struct measurement *run, void *(*body)(void *))
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, run);
    require(run, errno == 0, "pthread_create");
}

static void measure_fault(struct measurement *run)
{
    prepare(run, 0, UFFDIO_REGISTER_MODE_MISSING);
    start_thread(run, handle_faults);
    touch_in_no_order(run, false);
}

static void measure_tcp_fault(struct measurement *run)
{
    prepare(run, 0, UFFDIO_REGISTER_MODE_MISSING);
    uint16_t port = 0;
    int listener = loopback_listen(&port);
    require(run, listener >= 0, "listening on loopback");
    pid_t server = child_fork(&(struct error){""});
    require(run, server >= 0, "fork");
    if (server == 0) {
        int client = accept(listener, NULL, NULL);
        for (uint64_t offset; recv(client, &offset, sizeof offset, MSG_WAITALL) == sizeof offset;)
            if (offset < run->bytes)
                loopback_send(client, run->source + offset, PAGE_BYTES);
        _exit(EXIT_SUCCESS);
    }
    run->server = loopback_connect(port);
    require(run, run->server >= 0, "connecting over loopback");
    start_thread(run, handle_faults);
    touch_in_no_order(run, false);
    child_stop(server);
}

static void *spin(void *argument)
{
    pin(argument, 1);
    for (;;)
        ;
    return NULL;
}

/* A program goes on running while it is paged, so every unmapping pays for a TLB shootdown. */
static void prepare_batches(struct measurement *run, uint64_t features)
{
    prepare(run, features, UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP);
    if (settings_count_cpus() > 1)
        start_thread(run, spin);
}

static void record_batches(struct measurement *run, uint64_t start)
{
    double total_us = (double)(clock_now() - start) / MICROSECOND;
    run->cost = (struct floor_cost){total_us * PAGE_BYTES / (double)run->bytes, NAN};
}

static void measure_copy(struct measurement *run)
{
    prepare_batches(run, 0);
    uint64_t batch = run->step->batch_pages * PAGE_BYTES;
    uint64_t start = clock_now();
    for (uint64_t offset = 0; offset < run->bytes; offset += batch)
        install(run, offset, run->source + offset, batch);
    record_batches(run, start);
}

static void measure_move(struct measurement *run)
{
    prepare_batches(run, UFFD_FEATURE_MOVE);
    char *outside = map_watched_area(run, UFFDIO_REGISTER_MODE_MISSING);
    install(run, 0, run->source, run->bytes);
    uint64_t batch = run->step->batch_pages * PAGE_BYTES;
    uint64_t start = clock_now();
    for (uint64_t offset = 0; offset < run->bytes;) {
        struct uffdio_move move = {.dst = (uintptr_t)outside + offset,
                                   .src = (uintptr_t)run->area + offset,
                                   .len = min_u64(batch, run->bytes - offset),
                                   .mode = UFFDIO_MOVE_MODE_DONTWAKE};
        require(run, ioctl(run->uffd, UFFDIO_MOVE, &move) == 0 || errno == EAGAIN, "UFFDIO_MOVE");
        offset += move.move > 0 ? (uint64_t)move.move : 0;
    }
    record_batches(run, start);
}

const struct floor_step floor_steps[] = {
    {"first-touch", "The kernel's own first-touch fault", measure_first_touch, ONE_CORE, 1},
    {"fault", "A fault served on the same core", measure_fault, ONE_CORE, 1},
    {"fault-other-core", "A fault served on another core", measure_fault, TWO_CORES, 1},
    {"fault-unpinned", "A fault, nothing pinned", measure_fault, UNPINNED, 1},
    {"tcp-fault", "A fault with a TCP fetch, all on one core", measure_tcp_fault, ONE_CORE, 1},
    {"tcp-fault-unpinned", "A fault with a TCP fetch, nothing pinned", measure_tcp_fault, UNPINNED,
     1},
    {"copy-1", "UFFDIO_COPY, a page at a time", measure_copy, ONE_CORE, 1},
    {"copy-64", "UFFDIO_COPY, in batches of 64", measure_copy, ONE_CORE, FLOOR_BATCH_PAGES},
    {"move-1", "UFFDIO_MOVE out, a page at a time", measure_move, ONE_CORE, 1},
    {"move-64", "UFFDIO_MOVE out, in batches of 64", measure_move, ONE_CORE, FLOOR_BATCH_PAGES},
    {0},
};

static void measure_step(void *data)
{
    struct measurement *run = data;
    if (run->step->placement != UNPINNED)
        pin(run, 0);
    run->step->measure(run);
}

int floor_measure(const char *name, uint64_t pages, struct floor_cost *cost, struct error *error)
{
    struct measurement run = {.step = floor_steps,
                              .bytes = (pages - pages % FLOOR_BATCH_PAGES) * PAGE_BYTES,
                              .server = NO_SOCKET};
    while (strcmp(run.step->name, name) != 0)
        run.step++;
    int status = child_call(measure_step, &run, sizeof run,
                            SHORT_TEXT("measured the floor '%s'", name), error);
    *cost = run.cost;
    return status;
}
