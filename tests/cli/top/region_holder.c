/* Fills a region of 64 MiB, without the shim, and holds it until its input ends. */

#include <farpage.h>
#include <stdio.h>
#include <string.h>

enum {
    BYTES = 64 << 20
};

int main(void)
{
    farpage_region *region;
    void *memory;
    if (farpage_region_create(NULL, BYTES, &region) < 0 ||
        farpage_region_address(region, &memory) < 0) {
        fprintf(stderr, "%s\n", farpage_last_error());
        return 1;
    }
    memset(memory, 1, BYTES);
    getchar();
    farpage_region_destroy(region);
    return 0;
}
