/* RDMA devices, and the locked memory that they need. Without them a job uses TCP. */

#include "checks.h"

#include "base/limit.h"
#include "base/quantity.h"
#include "base/units.h"

#include <errno.h>
#include <glob.h>
#include <rdma/rdma_cma.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* The kernel's default, with which a job's default settings are tested. */
#define ENOUGH_LOCKED_MEMORY (8 * MIB)

static bool exists(const char *pattern)
{
    glob_t matches;
    bool found = glob(pattern, 0, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

static void explain_no_device(void)
{
    if (!exists("/sys/class/infiniband/*")) {
        findings_add("rdma", VERDICT_NOTE, "no device, so jobs use TCP");
    } else if (!exists("/sys/class/infiniband_verbs/uverbs*")) {
        findings_add("rdma", VERDICT_WARNING,
                     "the kernel has a device, but does not offer it to programs");
        findings_fix(NULL, "sudo modprobe ib_uverbs");
    } else if (!exists("/dev/infiniband/uverbs*")) {
        findings_add("rdma", VERDICT_WARNING,
                     "the kernel offers a device that /dev/infiniband lacks, as in a container "
                     "that was not given it");
        findings_fix(
            NULL, "docker run --network host --device /dev/infiniband --ulimit memlock=-1 IMAGE");
    } else {
        findings_add("rdma", VERDICT_WARNING,
                     "the kernel has a device, but libibverbs has no driver for it");
        findings_fix(NULL, "sudo apt-get install ibverbs-providers");
    }
}

static void advise_access(void)
{
    findings_fix(NULL, "sudo chmod 666 /dev/infiniband/uverbs* /dev/infiniband/rdma_cm");
}

static const char *kind_of(const struct ibv_device *device, const struct ibv_port_attr *port)
{
    if (device->transport_type == IBV_TRANSPORT_IWARP)
        return "iWARP";
    return port->link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
}

/* Returns how many of its ports are active. */
static unsigned report_device(struct ibv_device *device)
{
    struct ibv_context *context = ibv_open_device(device);
    if (!context) {
        findings_add("rdma", VERDICT_WARNING, "cannot open %s: %s", device->name, strerror(errno));
        advise_access();
        return 0;
    }
    unsigned active = 0;
    struct ibv_port_attr port;
    for (uint8_t number = 1; ibv_query_port(context, number, &port) == 0; number++) {
        bool is_active = port.state == IBV_PORT_ACTIVE;
        active += is_active;
        findings_add("rdma", is_active ? VERDICT_OK : VERDICT_NOTE, "%s port %u, %s, is %s",
                     device->name, number, kind_of(device, &port),
                     is_active ? "active" : "not active");
    }
    ibv_close_device(context);
    return active;
}

static bool can_connect(void)
{
    struct rdma_event_channel *events = rdma_create_event_channel();
    if (events) {
        rdma_destroy_event_channel(events);
        return true;
    }
    findings_add("rdma", VERDICT_WARNING, "cannot use /dev/infiniband/rdma_cm, so jobs use TCP");
    if (exists("/dev/infiniband/rdma_cm"))
        advise_access();
    else
        findings_fix(NULL, "sudo modprobe rdma_ucm");
    return false;
}

bool check_rdma(void)
{
    int count = 0;
    unsigned active = 0;
    unsigned warnings = findings_count(VERDICT_WARNING);
    struct ibv_device **devices = ibv_get_device_list(&count);
    for (int i = 0; i < count; i++)
        active += report_device(devices[i]);
    if (devices)
        ibv_free_device_list(devices);

    if (count == 0) {
        explain_no_device();
    } else if (active == 0 && findings_count(VERDICT_WARNING) == warnings) {
        findings_add("rdma", VERDICT_WARNING,
                     "no port is active, so jobs use TCP; check the link and its cable");
        findings_fix(NULL, "rdma link show");
    }
    return active > 0 && can_connect();
}

/* A capability may lift the limit, so it is tried. */
static bool can_lock(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

void check_lock_limit(bool has_rdma)
{
    struct rlimit limit;
    /* As the pager does. */
    limit_raise(RLIMIT_MEMLOCK);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    const char *amount = limit.rlim_cur == RLIM_INFINITY ? "unlimited" : SIZE_TEXT(limit.rlim_cur);
    if (!has_rdma || can_lock(ENOUGH_LOCKED_MEMORY)) {
        findings_add("lock-limit", VERDICT_OK, "%s%s", amount,
                     has_rdma ? "" : ", and only RDMA needs any");
        return;
    }
    findings_add("lock-limit", VERDICT_WARNING,
                 "%s may be too little for RDMA's buffers, and a job then falls back to TCP",
                 amount);
    findings_fix(NULL, "sudo prlimit --pid $$ --memlock=unlimited");
}
