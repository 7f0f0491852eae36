/* usage: region-user SCENARIO region|malloc [SETTING...] */

#include "region_user.h"

#include <glob.h>

const char *const *settings;
static bool from_malloc;

void give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold (latest error: %s)\n", file, line, condition,
            farpage_last_error());
    _exit(EXIT_FAILURE);
}

uint8_t *create(size_t bytes, farpage_region **region)
{
    void *address;
    check(farpage_region_create(settings, bytes, region) == 0);
    check(farpage_region_address(*region, &address) == 0);
    return address;
}

uint8_t *obtain(size_t bytes)
{
    static farpage_region *regions[4];
    static size_t count;
    check(count < COUNT_OF(regions));
    uint8_t *memory =
        from_malloc ? aligned_alloc(PAGE_BYTES, bytes) : create(bytes, &regions[count++]);
    check(memory != NULL);
    return memory;
}

size_t local_bytes(const void *memory, size_t bytes)
{
    unsigned char present[bytes / PAGE_BYTES];
    check(mincore((void *)memory, bytes, present) == 0);
    size_t count = 0;
    for (size_t i = 0; i < sizeof present; i++)
        count += present[i] & 1;
    return count * PAGE_BYTES;
}

void await_local(const void *memory, size_t bytes)
{
    for (int tries = 0; local_bytes(memory, bytes) < bytes; tries++) {
        check(tries < 60000);
        usleep(1000);
    }
}

size_t count_agents(void)
{
    glob_t threads;
    check(glob("/proc/self/task/*/comm", 0, NULL, &threads) == 0);
    size_t count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(threads.gl_pathv[i], "re");
        check(file && fgets(name, sizeof name, file));
        count += strcmp(name, "farpage-agent\n") == 0;
        fclose(file);
    }
    globfree(&threads);
    return count;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"outgrow", outgrow_the_budget},
        {"evict", evict_and_prefetch},
        {"keep", keep_local},
        {"edges", hint_at_edges},
        {"threads", hint_from_threads},
        {"share", share_the_budget},
        {"retry", fail_and_try_again},
        {"report", report_failure},
        {"fork", fork_without_the_shim},
        {"snapshot", fork_under_the_shim},
        {"idle", fork_among_idle_hints},
        {"discard", discard_and_destroy},
        {"orphan", outlive_the_pager},
    };
    check(argc >= 3);
    from_malloc = strcmp(argv[2], "malloc") == 0;
    settings = argc > 3 ? (const char *const *)argv + 3 : NULL;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
