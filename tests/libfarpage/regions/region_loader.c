/* usage: region-loader LIBRARY. A region outlives dlclose(), and loading starts nothing. */

#include "base/units.h"
#include "include/farpage.h"
#include "pattern.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static nlink_t count_threads(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    farpage_region *region;
    void *memory;
    if (!library || count_threads() != 1 ||
        FIND(library, farpage_region_create)(NULL, 48 * MIB, &region) < 0 ||
        FIND(library, farpage_region_address)(region, &memory) < 0 || count_threads() != 2)
        return EXIT_FAILURE;
    dlclose(library);
    pattern_fill(memory, 48 * MIB, 1);
    return pattern_holds(memory, 48 * MIB, 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}
