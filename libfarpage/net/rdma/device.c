#include "net/rdma/device.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>

/*
 * 4.096 µs times two to this power: 67 ms. A lost packet holds its queue pair up for that long,
 * and all the retries end within the second after which redundancy counts a server as away.
 */
#define ACK_TIMEOUT_EXPONENT 14

bool rdma_device_has_active_port(void)
{
    glob_t ports = {0};
    bool found = false;
    glob("/sys/class/infiniband/*/ports/*/state", GLOB_NOSORT, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc && !found; i++) {
        FILE *state = fopen(ports.gl_pathv[i], "re");
        found = state && fgetc(state) == '0' + IBV_PORT_ACTIVE;
        if (state)
            fclose(state);
    }
    globfree(&ports);
    return found;
}

/* librdmacm closes a removed device with its last id, unless rdma_get_devices() has listed it. */
bool rdma_device_is_present(const struct ibv_context *device)
{
    int count = 0;
    bool found = false;
    struct ibv_context **devices = rdma_get_devices(&count);
    for (int i = 0; i < count; i++)
        found |= devices[i] == device;
    if (devices)
        rdma_free_devices(devices);
    return found;
}

static int set_option(struct rdma_cm_id *id, int name, uint8_t value)
{
    return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof value) == 0 ? 0 : -errno;
}

int rdma_device_set_traffic_class(struct rdma_cm_id *id, int traffic_class)
{
    return traffic_class < 0 ? 0 : set_option(id, RDMA_OPTION_ID_TOS, (uint8_t)traffic_class);
}

/* iWARP has no such timer, and may refuse the option. */
void rdma_device_set_ack_timeout(struct rdma_cm_id *id)
{
    set_option(id, RDMA_OPTION_ID_ACK_TIMEOUT, ACK_TIMEOUT_EXPONENT);
}
