#include "print.h"

#include "../tiers.h"
#include "base/units.h"
#include "columns.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 1
};

static const char *summarise_servers(const struct watched_job *job, char text[ROW_BYTES])
{
    const struct job_status *job_status = &job->job_status;
    if (job->state != JOB_RUNNING)
        return columns_excuse(job, text);
    if (job_status->server_count == 0)
        return job_status->is_embedded ? "embedded" : "none";
    uint32_t counts[SERVER_HEALTHS] = {0};
    for (uint32_t i = 0; i < job_status->server_count; i++)
        counts[job_status->servers[i].health]++;
    int length = 0;
    for (enum server_health health = 0; health < SERVER_HEALTHS; health++)
        if (counts[health] > 0)
            length += snprintf(text + length, (size_t)(ROW_BYTES - length), "%s%u %s",
                               length ? ", " : "", counts[health], reading_health_name(health));
    if (job_status->is_degraded)
        snprintf(text + length, (size_t)(ROW_BYTES - length), ", degraded");
    return text;
}

static const char *size_of(const struct watched_job *job, uint64_t bytes, char text[CELL_BYTES])
{
    return job->state == JOB_RUNNING ? size_format(bytes, text) : "-";
}

/* The figures that the screen gives in words. With no job, their headings. */
static void print_sizes(const struct watched_job *job)
{
    char text[CELL_BYTES];
    printf("  %9s", job ? size_of(job, job->job_status.footprint.total, text) : "TOTAL");
    printf("  %9s", job ? size_of(job, job->job_status.footprint.unpaged, text) : "UNPAGED");
    for (enum tier tier = 0; tier < TIERS; tier++)
        printf("  %10s", job ? size_of(job, job->job_status.tier_bytes[tier], text)
                             : tier_names(tier)->heading);
}

void print_table(const struct job_list *list)
{
    char row[ROW_BYTES];
    char servers[ROW_BYTES];
    uint64_t width = strlen("SERVERS");
    for (size_t i = 0; i < list->count; i++)
        width = max_u64(width, strlen(summarise_servers(list->jobs[i], servers)));

    struct columns columns = columns_fit(list, INT_MAX);
    fputs(columns_heading(&columns, row), stdout);
    print_sizes(NULL);
    printf("  %-*s  COMMAND\n", (int)width, "SERVERS");
    for (size_t i = 0; i < list->count; i++) {
        const struct watched_job *job = list->jobs[i];
        fputs(columns_row(&columns, job, row), stdout);
        print_sizes(job);
        printf("  %-*s  %s\n", (int)width, summarise_servers(job, servers),
               job->job_status.command);
    }
}

static json_t *describe_servers(const struct job_status *job_status)
{
    json_t *servers = json_array();
    for (uint32_t i = 0; i < job_status->server_count; i++) {
        const struct server_job_status *server = &job_status->servers[i];
        json_array_append_new(servers, json_pack("{ss ss ss}", "address", server->address,
                                                 "transport", transport_name(server->transport),
                                                 "health", reading_health_name(server->health)));
    }
    return servers;
}

static void add_figures(json_t *root, const struct job_status *job_status,
                        const struct rates *rates)
{
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"local_bytes", job_status->local_bytes},
        {"budget_bytes", job_status->budget_bytes},
        {"far_bytes", job_status->far_bytes},
        {"total_bytes", job_status->footprint.total},
        {"pager_bytes", job_status->footprint.pager},
        {"unpaged_bytes", job_status->footprint.unpaged},
        {"faults", job_status->counters.values[COUNT_FAULTS]},
        {"pages_fetched", job_status->counters.values[COUNT_PAGES_FETCHED]},
        {"pages_written", job_status->pages_written},
    };
    const struct {
        const char *key;
        double value;
    } reals[] = {
        {"age_seconds", (double)job_status->age / SECOND},
        {"interval_seconds", rates->seconds},
        {"faults_per_second", rates->faults_per_second},
        {"fetched_bytes_per_second", rates->fetched_bytes_per_second},
        {"fault_p50_us", rates->p50_us},
        {"fault_p99_us", rates->p99_us},
        {"stall_share", rates->stall_share},
        {"prefetch_accuracy", rates->prefetch_accuracy},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(root, counts[i].key, json_integer((json_int_t)counts[i].value));
    for (enum tier tier = 0; tier < TIERS; tier++)
        json_object_set_new(root, tier_names(tier)->key,
                            json_integer((json_int_t)job_status->tier_bytes[tier]));
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        json_object_set_new(root, unpaged_names(kind)->key,
                            json_integer((json_int_t)job_status->footprint.kinds[kind]));
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        json_object_set_new(root, reals[i].key,
                            isnan(reals[i].value) ? json_null() : json_real(reals[i].value));
}

static json_t *describe(const struct watched_job *job)
{
    static const char *const states[] = {
        [JOB_RUNNING] = "running", [JOB_SILENT] = "silent", [JOB_UNREADABLE] = "unreadable"};
    json_t *root = json_pack("{si si sI ss}", "pid", job->pid, "pager_pid", job->pager_pid, "uid",
                             (json_int_t)job->uid, "state", states[job->state]);
    if (job->state != JOB_RUNNING)
        return root;
    const struct job_status *job_status = &job->job_status;
    char code[REDUNDANCY_TEXT_BYTES];
    json_object_set_new(root, "command", json_string(job_status->command));
    add_figures(root, job_status, &job->rates);
    json_object_set_new(root, "redundancy",
                        json_string(reading_redundancy_name(job_status->redundancy, code)));
    json_object_set_new(root, "degraded", json_boolean(job_status->is_degraded));
    json_object_set_new(root, "servers", describe_servers(job_status));
    json_object_set_new(root, "spill_dir", json_string(job_status->spill_dir));
    json_object_set_new(root, "embedded", json_boolean(job_status->is_embedded));
    return root;
}

void print_json(const struct job_list *list)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(jobs, describe(list->jobs[i]));
    json_t *all = json_pack("{si so}", "schema_version", SCHEMA_VERSION, "jobs", jobs);
    json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(all);
}
