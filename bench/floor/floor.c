#include "floor.h"

#include "base/clock.h"
#include "base/units.h"
#include "../process/child.h"
#include "contract/kernel_abi.h"
#include "../process/cpus.h"
#include "../results/latency.h"
#include "../process/loopback.h"
#include "../workload/splitmix.h"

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

enum placement {
    ONE_CORE,
    TWO_CORES,
    UNPINNED,
};

/* Each step is measured in a process of its own, whose end undoes its mappings and pinning. */
struct rig {
    const struct step *step;
    struct cores cores;
    uint64_t bytes;
    char *area;
    char *source;
    int uffd;
    int server;
    struct floor_cost cost;
    struct error error;
};

struct step {
    const char *name;
    const char *description;
    void (*measure)(struct rig *rig);
    enum placement placement;
    uint64_t batch_pages;
};

static void require(struct rig *rig, bool done, const char *action)
{
    if (done)
        return;
    error_set(&rig->error, -errno, "cannot measure the floor '%s': %s: %s", rig->step->name, action,
              strerror(errno));
    _exit(EXIT_FAILURE);
}

static void pin(struct rig *rig, size_t core)
{
    require(rig, cores_pin(rig->cores.numbers[core]) == 0, "sched_setaffinity");
}

static char *map_area(struct rig *rig)
{
    char *area = mmap(NULL, rig->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(rig, area != MAP_FAILED, "mmap");
    madvise(area, rig->bytes, MADV_NOHUGEPAGE);
    return area;
}

static char *map_watched_area(struct rig *rig, uint64_t mode)
{
    char *area = map_area(rig);
    struct uffdio_register watch = {.range = {(uintptr_t)area, rig->bytes}, .mode = mode};
    require(rig, ioctl(rig->uffd, UFFDIO_REGISTER, &watch) == 0, "UFFDIO_REGISTER");
    return area;
}

/* Only this program's own code faults here, which needs no privilege. */
static void prepare(struct rig *rig, uint64_t features, uint64_t mode)
{
    rig->uffd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (rig->uffd < 0)
        rig->uffd = ioctl(open("/dev/userfaultfd", O_RDWR | O_CLOEXEC), USERFAULTFD_IOC_NEW, 0);
    require(rig, rig->uffd >= 0, "userfaultfd");
    struct uffdio_api api = {.api = UFFD_API, .features = features};
    require(rig, ioctl(rig->uffd, UFFDIO_API, &api) == 0, "UFFDIO_API");
    rig->source = memset(map_area(rig), FILLER, rig->bytes);
    rig->area = map_watched_area(rig, mode);
}

static void install(struct rig *rig, uint64_t offset, const char *from, uint64_t bytes)
{
    struct uffdio_copy copy = {
        .dst = (uintptr_t)rig->area + offset, .src = (uintptr_t)from, .len = bytes};
    require(rig, ioctl(rig->uffd, UFFDIO_COPY, &copy) == 0 || errno == EEXIST, "UFFDIO_COPY");
}

static void touch_in_no_order(struct rig *rig, bool write)
{
    static struct latencies touches;
    uint64_t pages = rig->bytes / PAGE_BYTES;
    for (uint64_t i = 0; i < pages; i++) {
        volatile char *byte = rig->area + scatter(i, pages) * PAGE_BYTES;
        uint64_t start = clock_now();
        if (write)
            *byte = FILLER;
        bool right = *byte == FILLER;
        latencies_add(&touches, clock_now() - start);
        errno = EILSEQ;
        require(rig, right, "reading a page");
    }
    rig->cost.typical_us = latencies_quantile_us(&touches, 0.5);
    rig->cost.p99_us = latencies_quantile_us(&touches, 0.99);
}

static void measure_first_touch(struct rig *rig)
{
    rig->area = map_area(rig);
    touch_in_no_order(rig, true);
}

static void *handle_faults(void *argument)
{
    static _Alignas(PAGE_BYTES) char fetched[PAGE_BYTES];
    struct rig *rig = argument;
    if (rig->step->placement == TWO_CORES)
        pin(rig, 1);
    for (;;) {
        struct uffd_msg fault;
        require(rig, read(rig->uffd, &fault, sizeof fault) == sizeof fault, "reading a fault");
        uint64_t offset = page_floor(fault.arg.pagefault.address) - (uintptr_t)rig->area;
        if (rig->server != NO_SOCKET)
            require(rig,
                    loopback_send(rig->server, &offset, sizeof offset) == 0 &&
                        recv(rig->server, fetched, PAGE_BYTES, MSG_WAITALL) == PAGE_BYTES,
                    "fetching a page");
        install(rig, offset, rig->server == NO_SOCKET ? rig->source + offset : fetched, PAGE_BYTES);
    }
    return NULL;
}

static void start_thread(struct rig *rig, void *(*run)(void *))
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, rig);
    require(rig, errno == 0, "pthread_create");
}

static void measure_fault(struct rig *rig)
{
    prepare(rig, 0, UFFDIO_REGISTER_MODE_MISSING);
    start_thread(rig, handle_faults);
    touch_in_no_order(rig, false);
}

static void measure_tcp_fault(struct rig *rig)
{
    prepare(rig, 0, UFFDIO_REGISTER_MODE_MISSING);
    uint16_t port = 0;
    int listener = loopback_listen(&port);
    require(rig, listener >= 0, "listening on loopback");
    pid_t server = child_fork(&rig->error);
    require(rig, server >= 0, "fork");
    if (server == 0) {
        int client = loopback_accept(listener);
        for (uint64_t offset; recv(client, &offset, sizeof offset, MSG_WAITALL) == sizeof offset;)
            if (offset < rig->bytes)
                loopback_send(client, rig->source + offset, PAGE_BYTES);
        _exit(EXIT_SUCCESS);
    }
    rig->server = loopback_connect(port);
    require(rig, rig->server >= 0, "connecting over loopback");
    start_thread(rig, handle_faults);
    touch_in_no_order(rig, false);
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
static void prepare_batches(struct rig *rig, uint64_t features)
{
    prepare(rig, features, UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP);
    if (rig->cores.count > 1)
        start_thread(rig, spin);
}

static void record_batches(struct rig *rig, uint64_t start)
{
    double total_us = (double)(clock_now() - start) / MICROSECOND;
    rig->cost = (struct floor_cost){total_us * PAGE_BYTES / (double)rig->bytes, NAN};
}

static void measure_copy(struct rig *rig)
{
    prepare_batches(rig, 0);
    uint64_t batch = rig->step->batch_pages * PAGE_BYTES;
    uint64_t start = clock_now();
    for (uint64_t offset = 0; offset < rig->bytes; offset += batch)
        install(rig, offset, rig->source + offset, batch);
    record_batches(rig, start);
}

static void measure_move(struct rig *rig)
{
    prepare_batches(rig, UFFD_FEATURE_MOVE);
    char *outside = map_watched_area(rig, UFFDIO_REGISTER_MODE_MISSING);
    install(rig, 0, rig->source, rig->bytes);
    uint64_t batch = rig->step->batch_pages * PAGE_BYTES;
    uint64_t start = clock_now();
    for (uint64_t offset = 0; offset < rig->bytes;) {
        struct uffdio_move move = {.dst = (uintptr_t)outside + offset,
                                   .src = (uintptr_t)rig->area + offset,
                                   .len = min_u64(batch, rig->bytes - offset),
                                   .mode = UFFDIO_MOVE_MODE_DONTWAKE};
        require(rig, ioctl(rig->uffd, UFFDIO_MOVE, &move) == 0 || errno == EAGAIN, "UFFDIO_MOVE");
        offset += move.move > 0 ? (uint64_t)move.move : 0;
    }
    record_batches(rig, start);
}

static const struct step steps[FLOOR_STEP_COUNT] = {
    [FLOOR_FIRST_TOUCH] = {"first-touch", "The kernel's own first-touch fault", measure_first_touch,
                           ONE_CORE, 1},
    [FLOOR_FAULT] = {"fault", "A fault served on the same core", measure_fault, ONE_CORE, 1},
    [FLOOR_FAULT_OTHER_CORE] = {"fault-other-core", "A fault served on another core", measure_fault,
                                TWO_CORES, 1},
    [FLOOR_FAULT_UNPINNED] = {"fault-unpinned", "A fault, nothing pinned", measure_fault, UNPINNED,
                              1},
    [FLOOR_TCP_FAULT] = {"tcp-fault", "A fault with a TCP fetch, all on one core",
                         measure_tcp_fault, ONE_CORE, 1},
    [FLOOR_TCP_FAULT_UNPINNED] = {"tcp-fault-unpinned", "A fault with a TCP fetch, nothing pinned",
                                  measure_tcp_fault, UNPINNED, 1},
    [FLOOR_COPY_ALONE] = {"copy-1", "UFFDIO_COPY, a page at a time", measure_copy, ONE_CORE, 1},
    [FLOOR_COPY] = {"copy-64", "UFFDIO_COPY, in batches of 64", measure_copy, ONE_CORE,
                    FLOOR_BATCH_PAGES},
    [FLOOR_MOVE_ALONE] = {"move-1", "UFFDIO_MOVE out, a page at a time", measure_move, ONE_CORE, 1},
    [FLOOR_MOVE] = {"move-64", "UFFDIO_MOVE out, in batches of 64", measure_move, ONE_CORE,
                    FLOOR_BATCH_PAGES},
};

const char *floor_name(enum floor_step step)
{
    return steps[step].name;
}

const char *floor_description(enum floor_step step)
{
    return steps[step].description;
}

bool floor_is_measurable(enum floor_step step)
{
    struct cores cores;
    cores_find(&cores);
    return steps[step].placement != TWO_CORES || cores.count > 1;
}

int floor_measure(enum floor_step step, uint64_t pages, struct floor_cost *cost,
                  struct error *error)
{
    struct rig *rig = child_shared_memory(sizeof *rig);
    if (!rig)
        return out_of_memory(error);
    rig->step = &steps[step];
    rig->bytes = (pages - pages % FLOOR_BATCH_PAGES) * PAGE_BYTES;
    rig->server = NO_SOCKET;
    cores_find(&rig->cores);
    error_set(&rig->error, 0, "the process that measured the floor '%s' was killed",
              rig->step->name);

    pid_t child = child_fork(&rig->error);
    if (child == 0) {
        if (rig->step->placement != UNPINNED)
            pin(rig, 0);
        rig->step->measure(rig);
        _exit(EXIT_SUCCESS);
    }
    int status = child > 0 && child_wait(child) == EXIT_SUCCESS ? 0 : -ECHILD;
    if (status < 0)
        *error = rig->error;
    *cost = rig->cost;
    munmap(rig, sizeof *rig);
    return status;
}
