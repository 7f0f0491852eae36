/* How much memory a job may have here, and where it lies. */

#include "checks.h"

#include "base/quantity.h"
#include "base/shell_word.h"
#include "base/units.h"
#include "contract/procfs.h"
#include "settings/default_budget.h"

#include <inttypes.h>
#include <numa.h>
#include <string.h>

void check_overcommit(void)
{
    char mode = procfs_read_digit("/proc/sys/vm/overcommit_memory");
    if (!mode) {
        findings_add("overcommit", VERDICT_NOTE, "vm.overcommit_memory cannot be read");
    } else if (mode != '2') {
        findings_add("overcommit", VERDICT_OK, "vm.overcommit_memory is %c", mode);
    } else {
        findings_add(
            "overcommit", VERDICT_WARNING,
            "vm.overcommit_memory is 2, so the kernel will refuse a job more memory than this "
            "machine has");
        findings_fix(NULL, "sudo sysctl vm.overcommit_memory=0");
    }
}

/* `limit_file` is NULL if no cgroup in view sets the limit. */
static void judge_budget(const struct settings *settings, struct headroom_sample sample,
                         const char *limit_file)
{
    uint64_t budget = settings->local_memory ? settings->local_memory : budget_default(sample);
    uint64_t room = sample.free - min_u64(sample.free, budget_margin(sample));
    json_t *finding = findings_add(
        "memory", budget <= room ? VERDICT_OK : VERDICT_WARNING,
        "%s of %s is free%s%s; %s budget of %s %s", SIZE_TEXT(sample.free), SIZE_TEXT(sample.limit),
        limit_file ? " under " : "", limit_file ? limit_file : "",
        settings->local_memory ? "the" : "the default", SIZE_TEXT(budget),
        budget <= room ? "fits" : "does not fit, and a job that fills it may be killed");
    json_set_count(finding, "limit_bytes", sample.limit);
    json_set_count(finding, "free_bytes", sample.free);
    json_set_count(finding, "budget_bytes", budget);
    if (budget <= room)
        return;
    if (MIN_LOCAL_MEMORY <= room)
        findings_fix(NULL, "export FARPAGE_LOCAL_MEMORY=%" PRIu64 "M",
                     budget_default(sample) / MIB);
    else if (limit_file)
        findings_fix(NULL, "echo %" PRIu64 "M | sudo tee %s",
                     (sample.limit + 2 * (budget + budget_margin(sample))) / MIB,
                     shell_word(limit_file).text);
    else
        findings_fix(NULL, "ps -eo rss,pid,comm --sort=-rss | head");
}

void check_memory_limit(const struct settings *settings)
{
    struct headroom *headroom;
    int status = headroom_open("", &headroom);
    if (status < 0) {
        findings_add("memory", VERDICT_FAILURE, "cannot read /proc/meminfo: %s", strerror(-status));
        findings_fix(NULL, "sudo mount -t proc proc /proc");
        return;
    }
    char path[PATH_MAX];
    struct headroom_sample sample = headroom_measure(headroom);
    judge_budget(settings, sample, headroom_find_limit(headroom, sample.limit, path) ? path : NULL);
    headroom_close(headroom);
}

static bool has_cpus(int node)
{
    struct bitmask *cpus = numa_allocate_cpumask();
    bool has = numa_node_to_cpus(node, cpus) != 0 || numa_bitmask_weight(cpus) > 0;
    numa_free_cpumask(cpus);
    return has;
}

void check_numa(void)
{
    if (numa_available() < 0) {
        findings_add("numa", VERDICT_NOTE, "not available, so --store-numa-node has no effect");
        return;
    }
    for (int node = 0; node <= numa_max_node(); node++) {
        long long bytes = numa_node_size64(node, NULL);
        if (bytes <= 0)
            continue;
        bool is_far = !has_cpus(node);
        findings_add("numa", is_far ? VERDICT_NOTE : VERDICT_OK, "node %d has %s%s", node,
                     SIZE_TEXT((uint64_t)bytes),
                     is_far ? " and no CPU, so it can hold far pages in place of servers" : "");
        if (is_far)
            findings_fix(NULL, "export FARPAGE_STORE_NUMA_NODE=%d", node);
    }
}
