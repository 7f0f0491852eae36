#include "ops/exposition.h"

#include "base/printable.h"
#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "farpage_memserver_"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static const char *const presences[] = {
    [WIRE_CONNECTED] = "connected",
    [WIRE_VANISHED] = "vanished",
    [WIRE_HUNG_UP] = "hung_up",
};

/* Anything but UTF-8 would fail the scrape. */
static void write_escaped(FILE *out, const char *text, size_t capacity)
{
    for (const char *end = text + strnlen(text, capacity); text < end;) {
        uint32_t code;
        size_t length = utf8_decode(text, (size_t)(end - text), &code);
        if (length == 0)
            fputs(REPLACEMENT_CHARACTER, out);
        else if (*text == '\n' || *text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else
            fwrite(text, 1, length, out);
        text += max_u64(length, 1);
    }
}

static void write_heading(FILE *out, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    bool is_counter = last_word && strcmp(last_word, "_total") == 0;
    fprintf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
            is_counter ? "counter" : "gauge");
}

static void write_numbers(FILE *out, const struct metrics_snapshot *snapshot)
{
    const struct wire_server_usage *server_usage = &snapshot->server_usage;
    const struct counters *counts = snapshot->counters;
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } numbers[] = {
        {"capacity_bytes", server_usage->capacity, "The most that the server lends."},
        {"lent_bytes", server_usage->lent, "Memory that jobs hold."},
        {"quota_bytes",
         snapshot->quota ? min_u64(snapshot->quota, server_usage->capacity)
                         : server_usage->capacity,
         "The most that one job may hold."},
        {"jobs", server_usage->jobs, "Jobs that are connected."},
        {"lost_jobs", server_usage->lost_jobs,
         "Jobs that have lost their connection, in their grace."},
        {"connections", counts->connections, "Open connections, over TCP and RDMA."},
        {"refused_connections_total", counts->refused_connections,
         "Connections that were turned away."},
        {"refused_borrows_total", counts->refused_borrows, "Requests for a slab that got none."},
        {"calls_total", counts->calls, "Calls that the workers have served."},
        {"rdma_sends_total", counts->rdma_sends, "RDMA sends that the server has posted."},
        {"rdma_receives_total", counts->rdma_receives, "RDMA receives that the server has posted."},
        {"registered_bytes", counts->registered_bytes, "Slabs that are registered for RDMA."},
        {"handle_hits_total", counts->handle_hits,
         "Reads that hit the handle cache, as jobs report them."},
        {"handle_misses_total", counts->handle_misses, "Reads that missed the handle cache."},
        {"handle_recalls_total", counts->handle_recalls, "Handles that were recalled from jobs."},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        write_heading(out, numbers[i].name, numbers[i].help);
        fprintf(out, PREFIX "%s %" PRIu64 "\n", numbers[i].name, numbers[i].value);
    }
}

/* A new job may get the port of a lost one, and two series must not have the same labels. */
static uint32_t *count_same_names(const struct wire_job *jobs, size_t count)
{
    uint32_t *earlier = calloc(count + 1, sizeof *earlier);
    for (size_t i = 0; earlier && i < count; i++) {
        for (size_t j = 0; j < i; j++)
            earlier[i] += strncmp(jobs[i].name, jobs[j].name, sizeof jobs->name) == 0;
    }
    return earlier;
}

/* Leaves the braces open. Prometheus keeps the labels `job` and `instance` for itself. */
static void begin_series(FILE *out, const char *name, const struct wire_job *job,
                         uint32_t same_names)
{
    fprintf(out, PREFIX "%s{name=\"", name);
    write_escaped(out, job->title, sizeof job->title);
    fputs("\",client=\"", out);
    write_escaped(out, job->name, sizeof job->name);
    if (same_names > 0)
        fprintf(out, "#%u", same_names + 1);
    fputc('"', out);
}

static int write_jobs(FILE *out, const struct wire_job *jobs, size_t count)
{
    uint32_t *same_names = count_same_names(jobs, count);
    if (!same_names)
        return -ENOMEM;
    write_heading(out, "job_held_bytes", "Memory that the job holds.");
    for (size_t i = 0; i < count; i++) {
        begin_series(out, "job_held_bytes", &jobs[i], same_names[i]);
        fprintf(out, "} %" PRIu64 "\n", jobs[i].held);
    }
    write_heading(out, "job_presence", "1 for what has become of the job's connection.");
    for (size_t i = 0; i < count; i++) {
        for (size_t state = 0; state < COUNT_OF(presences); state++) {
            begin_series(out, "job_presence", &jobs[i], same_names[i]);
            fprintf(out, ",state=\"%s\"} %d\n", presences[state], jobs[i].presence == state);
        }
    }
    free(same_names);
    return 0;
}

int exposition_write(const struct metrics_snapshot *snapshot, FILE *out)
{
    const struct wire_server_usage *server_usage = &snapshot->server_usage;
    write_heading(out, "build_info", "Always 1. The labels name the release.");
    fprintf(out, PREFIX "build_info{version=\"%s\",protocol=\"%d\"} 1\n", FARPAGE_VERSION,
            WIRE_VERSION);
    write_heading(out, "health", "1 for the state that the server is in.");
    for (size_t state = 0; state < COUNT_OF(wire_health_names); state++)
        fprintf(out, PREFIX "health{state=\"%s\"} %d\n", wire_health_names[state],
                server_usage->health == state);
    write_numbers(out, snapshot);
    return write_jobs(out, snapshot->jobs, (size_t)server_usage->jobs + server_usage->lost_jobs);
}
