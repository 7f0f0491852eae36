#include "job/status/statistics.h"

#include "base/mutex.h"
#include "base/quantity.h"
#include "job/footprint/footprint.h"
#include "net/session/link.h"
#include "options/json.h"
#include "settings/descriptor_path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SCHEMA_VERSION = 1
};

static json_t *describe_servers(const struct store *store)
{
    json_t *servers = json_array();
    for (uint32_t i = 0; i < store_server_count(store); i++)
        json_array_append_new(
            servers, json_pack("{ssss}", "address", link_name(store_server(store, i)), "transport",
                               transport_name(link_transport(store_server(store, i)))));
    return servers;
}

static json_t *describe(const struct pager *pager, const struct counters *counters)
{
    struct store_usage usage = store_usage(pager->store);
    struct footprint_figures memory = footprint_figures(pager);
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"processes", pager->spaces_attached},
        {"budget_bytes", (uint64_t)pager->budget.granted * PAGE_BYTES},
        {"peak_local_bytes", memory.peak_local},
        {"peak_total_bytes", memory.peak.total},
        {"peak_pager_bytes", memory.peak.pager},
        {"peak_unpaged_bytes", memory.peak.unpaged},
        {"peak_far_bytes", usage.peak_slots * PAGE_BYTES},
        {"peak_stored_bytes", usage.peak_held_bytes},
        {"peak_server_bytes", usage.peak_tier_bytes[TIER_SERVERS]},
        {"peak_spilled_bytes", usage.peak_tier_bytes[TIER_DISK]},
        {"peak_compressed_bytes", usage.peak_tier_bytes[TIER_MEMORY]},
        {"faults", counters->values[COUNT_FAULTS]},
        {"demand_fetches", counters->values[COUNT_DEMAND_FETCHES]},
        {"pages_fetched", counters->values[COUNT_PAGES_FETCHED]},
        {"pages_prefetched", counters->values[COUNT_PAGES_PREFETCHED]},
        {"prefetches_used", counters->values[COUNT_PREFETCHES_USED]},
        {"pages_rescued", counters->values[COUNT_PAGES_RESCUED]},
        {"pages_zeroed", counters->values[COUNT_PAGES_ZEROED]},
        {"pages_reused", pager->pages_reused},
        {"pages_evicted", pager->pages_evicted},
        {"pages_written", usage.pages_written},
        {"bytes_written", usage.bytes_written},
        {"bytes_rewritten", usage.bytes_rewritten},
        {"pages_compacted", usage.pages_compacted},
        {"pages_rebuilt", usage.pages_rebuilt},
        {"pages_repaired", usage.pages_repaired},
        {"server_outages", usage.outages},
    };
    json_t *root = json_pack("{siso}", "schema_version", SCHEMA_VERSION, "servers",
                             describe_servers(pager->store));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_set_count(root, counts[i].key, counts[i].value);
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        json_set_count(root, unpaged_names(kind)->peak_key, memory.peak.kinds[kind]);
    json_object_set_new(root, "stall_seconds",
                        json_real((double)counters->values[COUNT_STALL_TIME] / SECOND));
    json_object_set_new(root, "fault_p50_us",
                        json_real((double)counters_latency_quantile(counters, 0.5) / MICROSECOND));
    json_object_set_new(root, "fault_p99_us",
                        json_real((double)counters_latency_quantile(counters, 0.99) / MICROSECOND));
    json_object_set_new(
        root, "fault_p999_us",
        json_real((double)counters_latency_quantile(counters, 0.999) / MICROSECOND));
    return root;
}

static bool write_file(const char *path, const char *mode, const json_t *root)
{
    FILE *file = fopen(path, mode);
    if (!file)
        return false;
    bool written = json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0 &&
                   fputc('\n', file) != EOF;
    return fclose(file) == 0 && written;
}

static bool save(const char *path, pid_t first_process, const json_t *root, bool again)
{
    char other[PATH_MAX + 32];
    int descriptor = descriptor_of_path(path);
    if (descriptor >= 0) {
        snprintf(other, sizeof other, "/proc/%d/fd/%d", first_process, descriptor);
        return again || write_file(other, "ae", root);
    }

    /* Somebody may be reading the first version, so a plain file is replaced in one step. */
    struct stat status;
    snprintf(other, sizeof other, "%s.%d", path, getpid());
    if (lstat(path, &status) == 0 ? again && S_ISREG(status.st_mode) : errno == ENOENT) {
        if (write_file(other, "wxe", root) && rename(other, path) == 0)
            return true;
        unlink(other);
    }
    return write_file(path, "we", root);
}

/* A sample can bring one just after the job's end, which is no reason to write to a pipe twice. */
static bool has_new_peak(const char *path, uint64_t rises, uint64_t rises_reported)
{
    struct stat status;
    return rises != rises_reported && lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void statistics_write(const struct pager *pager, pid_t first_process)
{
    static struct mutex lock = MUTEX_OF_RANK(RANK_STATISTICS);
    static uint64_t activity_reported;
    static uint64_t rises_reported;
    const char *path = pager->settings->stats;
    if (!path[0])
        return;

    struct counters counters = {0};
    SCOPED_MUTEX(&lock);
    pager_count(pager, &counters);
    uint64_t activity = 1 + counters.values[COUNT_FAULTS] + pager->spaces_attached;
    uint64_t rises = footprint_figures(pager).rises;
    if (activity != activity_reported || has_new_peak(path, rises, rises_reported)) {
        json_t *root = describe(pager, &counters);
        if (!save(path, first_process, root, activity_reported != 0))
            log_line(LOG_ERROR, "cannot write the statistics to '%s': %s", path, strerror(errno));
        json_decref(root);
        activity_reported = activity;
        rises_reported = rises;
    }
}

static void describe_store(const struct pager *pager, FILE *out)
{
    const struct store *store = pager->store;
    struct store_usage usage = store_usage(store);
    if (store_server_count(store) == 0 && !store_spill_dir(store)) {
        fprintf(out,
                "the embedded store, which held it in %s of this machine's memory: it saves only "
                "what compression%s gives",
                SIZE_TEXT(usage.peak_held_bytes),
                pager->settings->store_numa_node == ANY_NUMA_NODE ? "" : " or its NUMA node");
        return;
    }
    for (uint32_t i = 0; i < store_server_count(store); i++)
        fprintf(out, "%s%s over %s", i > 0 ? ", " : "", link_name(store_server(store, i)),
                link_transport(store_server(store, i)) == TRANSPORT_RDMA ? "RDMA" : "TCP");
    if (store_server_count(store) == 0 || usage.peak_tier_bytes[TIER_DISK] > 0)
        fprintf(out, "%sthis machine's disk (%s)", store_server_count(store) > 0 ? " and " : "",
                SIZE_TEXT(usage.peak_tier_bytes[TIER_DISK]));
    if (usage.peak_tier_bytes[TIER_MEMORY] > 0)
        fprintf(out, " and compressed in its memory (%s)",
                SIZE_TEXT(usage.peak_tier_bytes[TIER_MEMORY]));
}

static void describe_footprint(const struct footprint *peak, FILE *out)
{
    fprintf(out,
            "farpage: about %s of this machine's memory in all, with up to %s in the "
            "pager and %s unpaged",
            SIZE_TEXT(peak->total), SIZE_TEXT(peak->pager), SIZE_TEXT(peak->unpaged));
    enum unpaged_kind largest = unpaged_largest(peak->kinds);
    fprintf(out, " (%s: %s)\n", unpaged_names(largest)->words, SIZE_TEXT(peak->kinds[largest]));
}

void report_summarise(const struct pager *pager, char *text, size_t size)
{
    struct counters counters = {0};
    pager_count(pager, &counters);
    uint64_t far = store_usage(pager->store).peak_slots * PAGE_BYTES;
    struct footprint_figures memory = footprint_figures(pager);
    uint64_t budget = (uint64_t)pager->budget.granted * PAGE_BYTES;
    const char *limit = SIZE_TEXT(budget);

    memset(text, 0, size);
    FILE *out = fmemopen(text, size - 1, "w");
    if (!out)
        return;
    if (memory.peak.total > 0)
        describe_footprint(&memory.peak, out);
    if (far == 0 && pager->pages_evicted == 0) {
        if (memory.peak.total > budget)
            fprintf(out, "farpage: the job went over its budget of %s, and no page went far",
                    limit);
        else if (memory.peak.total > 0)
            fprintf(out, "farpage: the job fitted its budget of %s, and no page went far", limit);
        else
            fprintf(out, "farpage: no page went far, on a budget of %s", limit);
    } else {
        fprintf(out, "farpage: at most %s local (budget %s); %llu faults waited %.2f s in all\n",
                SIZE_TEXT(memory.peak_local), limit,
                (unsigned long long)counters.values[COUNT_FAULTS],
                (double)counters.values[COUNT_STALL_TIME] / SECOND);
        fprintf(out, "farpage: at most %s far, on ", SIZE_TEXT(far));
        describe_store(pager, out);
    }
    fclose(out);
}
