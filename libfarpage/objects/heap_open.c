/* Opens and closes a heap, and reports on it. */

#include "objects/evict/evacuator.h"
#include "objects/heap/heap.h"
#include "objects/table/remote_lookup.h"
#include "settings/default_budget.h"
#include "settings/headroom.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static int measure_room(struct headroom_sample *sample, struct error *error)
{
    struct headroom *headroom;
    int status = headroom_open("", &headroom);
    if (status < 0)
        return error_set(error, status, "cannot read /proc/meminfo: %s; mount /proc",
                         strerror(-status));
    *sample = headroom_measure(headroom);
    headroom_close(headroom);
    return 0;
}

static int set_up(struct farpage_heap *heap, const char *const *assignments, struct error *error)
{
    struct settings *settings = &heap->settings;
    struct headroom_sample sample = {0};
    int status = settings_load_with(settings, assignments, error);
    if (status == 0)
        status = measure_room(&sample, error);
    if (status < 0)
        return status;
    log_set_level(settings->log);
    settings->keeps_limits = true;
    settings->channels_roam = true;
    /* A call can fail, so it does not wait for as long as a fault. */
    settings->server_timeout = settings->connect_timeout;
    settings->waits_for_room = false;
    if (!settings->job_name[0])
        snprintf(settings->job_name, sizeof settings->job_name, "%s",
                 program_invocation_short_name);

    /* Unlike a pager's budget, this one cannot give way as the embedded store grows. */
    if (!settings->local_memory)
        settings->local_memory =
            max_u64(budget_default(sample) / (settings->servers.count ? 1 : 2), MIN_LOCAL_MEMORY);
    status = heap_budget_init(&heap->budget, settings->local_memory);
    if (status == 0)
        status = objects_init(&heap->objects, settings->local_memory);
    if (status == 0)
        status = stable_array_init(&heap->packs.array, sizeof(struct pack));
    if (status == 0)
        status = scopes_init(&heap->scopes);
    if (status == 0)
        status = fetch_contexts_init(&heap->fetch_contexts);
    if (status < 0)
        return error_set(error, status, "cannot set up a heap: %s", strerror(-status));

    status = store_open(settings, store_embedded_capacity(settings, sample), &heap->store, error);
    return status < 0 ? status : evacuator_start(heap, &heap->evacuator, error);
}

static void tear_down(struct farpage_heap *heap)
{
    if (heap->evacuator)
        evacuator_stop(heap->evacuator);
    lookup_connections_close(&heap->fetch_contexts);
    fetch_contexts_destroy(&heap->fetch_contexts);
    objects_destroy(heap);
    stable_array_destroy(&heap->packs.array);
    if (heap->store)
        store_close(heap->store);
    heap_budget_destroy(&heap->budget);
    munmap(heap, sizeof *heap);
}

int farpage_heap_open(const char *const *settings, farpage_heap **opened)
{
    struct error *error = failure_of_thread();
    struct farpage_heap *heap =
        mmap(NULL, sizeof *heap, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap == MAP_FAILED)
        return out_of_memory(error);
    /* Whatever kind of fork it was, the child has neither the threads nor the connections. */
    madvise(heap, sizeof *heap, MADV_WIPEONFORK);
    madvise(heap, sizeof *heap, MADV_DONTDUMP);
    heap->budget.wakeup = -1;
    mutex_init(&heap->tables_lock, RANK_TABLE_LIST);

    /* The threads that start here must not take the program's signals. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = set_up(heap, settings, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0)
        tear_down(heap);
    else
        *opened = heap;
    return status;
}

void farpage_heap_close(farpage_heap *heap)
{
    if (heap && !heap_is_inherited(heap))
        tear_down(heap);
}

int farpage_heap_statistic(farpage_heap *heap, const char *name, uint64_t *value)
{
    int status = heap_check(heap);
    if (status < 0)
        return status;
    const struct heap_counters *counters = &heap->counters;
    struct store_usage usage = store_usage(heap->store);
    const struct {
        const char *name;
        uint64_t value;
    } statistics[] = {
        {"budget_bytes", heap->budget.limit},
        {"local_bytes", (uint64_t)heap->budget.used},
        {"far_bytes", usage.slots * PAGE_BYTES},
        {"bytes_fetched", counters->bytes_fetched},
        {"bytes_written", usage.bytes_written},
        {"objects_fetched", counters->objects_fetched},
        {"objects_written", counters->objects_written},
        {"objects_compacted", counters->objects_compacted},
        {"lookups_one_sided", counters->lookups[FARPAGE_HASH_ONE_SIDED]},
        {"lookups_hybrid", counters->lookups[FARPAGE_HASH_HYBRID]},
        {"lookups_fetching", counters->lookups[FARPAGE_HASH_FETCHING]},
        {"lookup_round_trips", counters->lookup_round_trips},
        {"pages_rebuilt", usage.pages_rebuilt},
        {"pages_repaired", usage.pages_repaired},
        {"server_outages", usage.outages},
    };
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        if (strcmp(name, statistics[i].name) == 0) {
            *value = statistics[i].value;
            return 0;
        }
    }
    return error_set(failure_of_thread(), -ENOENT, "there is no statistic '%.200s'", name);
}
