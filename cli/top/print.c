#include "print.h"

#include "../tiers.h"
#include "base/units.h"
#include "columns.h"
#include "options/json.h"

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
    fputs(columns_row(&columns, NULL, row), stdout);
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

static void set_real(json_t *root, const char *key, double value)
{
    json_object_set_new(root, key, isnan(value) ? json_null() : json_real(value));
}

static void add_figures(json_t *root, const struct job_status *job_status,
                        const struct rates *rates)
{
    json_set_count(root, "local_bytes", job_status->local_bytes);
    json_set_count(root, "budget_bytes", job_status->budget_bytes);
    json_set_count(root, "far_bytes", job_status->far_bytes);
    json_set_count(root, "total_bytes", job_status->footprint.total);
    json_set_count(root, "pager_bytes", job_status->footprint.pager);
    json_set_count(root, "unpaged_bytes", job_status->footprint.unpaged);
    json_set_count(root, "faults", job_status->counters.values[COUNT_FAULTS]);
    json_set_count(root, "pages_fetched", job_status->counters.values[COUNT_PAGES_FETCHED]);
    json_set_count(root, "pages_written", job_status->pages_written);
    for (enum tier tier = 0; tier < TIERS; tier++)
        json_set_count(root, tier_names(tier)->key, job_status->tier_bytes[tier]);
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        json_set_count(root, unpaged_names(kind)->key, job_status->footprint.kinds[kind]);
    set_real(root, "age_seconds", (double)job_status->age / SECOND);
    set_real(root, "interval_seconds", rates->seconds);
    set_real(root, "faults_per_second", rates->faults_per_second);
    set_real(root, "fetched_bytes_per_second", rates->fetched_bytes_per_second);
    set_real(root, "fault_p50_us", rates->p50_us);
    set_real(root, "fault_p99_us", rates->p99_us);
    set_real(root, "stall_share", rates->stall_share);
    set_real(root, "prefetch_accuracy", rates->prefetch_accuracy);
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
    json_set_text(root, "command", job_status->command);
    add_figures(root, job_status, &job->rates);
    json_set_text(root, "redundancy", reading_redundancy_name(job_status->redundancy, code));
    json_object_set_new(root, "degraded", json_boolean(job_status->is_degraded));
    json_object_set_new(root, "servers", describe_servers(job_status));
    json_set_text(root, "spill_dir", job_status->spill_dir);
    json_object_set_new(root, "embedded", json_boolean(job_status->is_embedded));
    return root;
}

void print_json(const struct job_list *list)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(jobs, describe(list->jobs[i]));
    json_print(stdout, json_pack("{si so}", "schema_version", SCHEMA_VERSION, "jobs", jobs), 9);
}
