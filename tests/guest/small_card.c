/* Preloaded into a server, it makes the device SMALL_CARD take only four regions. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) int ibv_query_device(struct ibv_context *context,
                                                            struct ibv_device_attr *device_attr)
{
    typeof(ibv_query_device) *real;
    *(void **)&real = dlvsym(RTLD_NEXT, "ibv_query_device", "IBVERBS_1.1");
    int failure = real(context, device_attr);
    const char *name = getenv("SMALL_CARD");
    if (name && strcmp(context->device->name, name) == 0)
        device_attr->max_mr = 4;
    return failure;
}
