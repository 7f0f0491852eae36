#include "regions/region.h"

#include "contract/ticket.h"
#include "include/farpage.h"
#include "objects/heap/last_error.h"
#include "regions/standalone.h"
#include "settings/settings.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int region_find_shim(const struct service **service, struct error *error)
{
    static const struct service *_Atomic found;
    static _Atomic bool looked;
    if (!looked) {
        found = dlsym(RTLD_DEFAULT, SERVICE_SYMBOL);
        looked = true;
    }
    *service = found;
    if (*service && (*service)->version != CONTRACT_VERSION)
        return error_set(error, -EPROTO,
                         "libfarpage.so and the preloaded library are of different releases; run "
                         "the program with the `farpage` that was installed with its library");
    return 0;
}

int region_map(struct farpage_region *region, struct error *error)
{
    region->address = mmap(NULL, region->bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region->address != MAP_FAILED)
        return 0;
    return error_set(error, -errno,
                     "cannot map a region of %zu bytes: %s; ask for less, or check ulimit -v and "
                     "vm.overcommit_memory",
                     region->bytes, strerror(errno));
}

static int check_settings(const char *const *assignments, struct error *error)
{
    if (!assignments)
        return 0;
    struct settings *settings = malloc(sizeof *settings);
    int status = settings ? settings_load_with(settings, assignments, error) : out_of_memory(error);
    free(settings);
    return status;
}

static int set_up(struct farpage_region *region, const char *const *settings, struct error *error)
{
    const struct service *shim;
    int status = region_find_shim(&shim, error);
    if (status == 0)
        status = check_settings(settings, error);
    if (status < 0)
        return status;
    if (!shim)
        return standalone_add(region, settings, error);
    status = shim->demand(error);
    return status < 0 ? status : region_map(region, error);
}

int farpage_region_create(const char *const *settings, size_t bytes, farpage_region **created)
{
    struct error *error = failure_of_thread();
    if (bytes == 0 || bytes > ADDRESS_LIMIT)
        return error_set(error, -EINVAL, "a region takes from 1 byte to under 128 TiB, not %zu",
                         bytes);
    struct farpage_region *region = calloc(1, sizeof *region);
    if (!region)
        return out_of_memory(error);
    region->bytes = page_ceil(bytes);
    int status = set_up(region, settings, error);
    if (status < 0)
        free(region);
    else
        *created = region;
    return status;
}

int farpage_region_address(farpage_region *region, void **address)
{
    if (region->standalone && (region->inherited || standalone_is_stray()))
        return error_set(failure_of_thread(), -ECHILD,
                         "this region belongs to the process that created it; create one after the "
                         "fork, or start the program with `farpage run`");
    *address = region->address;
    return 0;
}

void farpage_region_destroy(farpage_region *region)
{
    if (!region || (region->standalone && (region->inherited || standalone_is_stray())))
        return;
    if (region->standalone)
        standalone_remove(region);
    else
        munmap(region->address, region->bytes);
    free(region);
}
