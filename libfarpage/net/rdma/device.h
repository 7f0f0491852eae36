#pragma once

/* This machine's RDMA devices, and the options that both ends give a connection. */

#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* Whether the kernel has an active RDMA port, even one that this process may not open. */
bool rdma_device_has_active_port(void);

/* False once the device has been removed. Its context stays valid from the first call on. */
bool rdma_device_is_present(const struct ibv_context *device);

/* Before the route is resolved, or on a listener. A negative class leaves it to the system. */
int rdma_device_set_traffic_class(struct rdma_cm_id *id, int traffic_class);

/* Before connecting or accepting. */
void rdma_device_set_ack_timeout(struct rdma_cm_id *id);
