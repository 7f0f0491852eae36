#include "rates.h"

#include "base/printable.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

static void make_printable(char *text, size_t size)
{
    char raw[COMMAND_BYTES];
    size_t length = strnlen(text, min_u64(size, sizeof raw) - 1);
    memcpy(raw, text, length);
    raw[length] = '\0';
    printable_copy(text, size, raw);
}

/* JSON's integers are signed. */
static bool counts_are_sane(const struct job_status *job_status)
{
    uint64_t all = job_status->local_bytes | job_status->budget_bytes | job_status->far_bytes |
                   job_status->pages_written;
    all |=
        job_status->footprint.total | job_status->footprint.pager | job_status->footprint.unpaged;
    for (size_t i = 0; i < UNPAGED_KINDS; i++)
        all |= job_status->footprint.kinds[i];
    for (size_t i = 0; i < TIERS; i++)
        all |= job_status->tier_bytes[i];
    for (size_t i = 0; i < COUNTERS; i++)
        all |= job_status->counters.values[i];
    return all <= INT64_MAX;
}

bool reading_accept(struct job_status *job_status, size_t length)
{
    if (length != sizeof *job_status || job_status->version != JOB_STATUS_VERSION ||
        job_status->server_count > MAX_SERVERS || !counts_are_sane(job_status))
        return false;
    make_printable(job_status->command, sizeof job_status->command);
    make_printable(job_status->spill_dir, sizeof job_status->spill_dir);
    for (uint32_t i = 0; i < job_status->server_count; i++) {
        struct server_job_status *server = &job_status->servers[i];
        if (server->health >= SERVER_HEALTHS ||
            (server->transport != TRANSPORT_TCP && server->transport != TRANSPORT_RDMA))
            return false;
        make_printable(server->address, sizeof server->address);
    }
    return true;
}

static uint64_t growth(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

static double ratio(uint64_t part, double whole)
{
    return whole > 0 ? (double)part / whole : NAN;
}

static double latency_us(const struct counters *counters, double fraction)
{
    uint64_t latency = counters_latency_quantile(counters, fraction);
    return latency > 0 ? (double)latency / MICROSECOND : NAN;
}

struct rates reading_compare(const struct job_status *earlier, const struct job_status *later)
{
    struct counters recent;
    for (size_t i = 0; i < COUNTERS; i++)
        atomic_init(&recent.values[i],
                    growth(earlier->counters.values[i], later->counters.values[i]));
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        atomic_init(&recent.latencies[i],
                    growth(earlier->counters.latencies[i], later->counters.latencies[i]));

    double seconds = (double)growth(earlier->age, later->age) / SECOND;
    /* A page that is used now may have been prefetched before. */
    uint64_t prefetched = recent.values[COUNT_PAGES_PREFETCHED];
    uint64_t used = min_u64(recent.values[COUNT_PREFETCHES_USED], prefetched);
    return (struct rates){
        .seconds = seconds,
        .faults_per_second = ratio(recent.values[COUNT_FAULTS], seconds),
        .fetched_bytes_per_second = ratio(recent.values[COUNT_PAGES_FETCHED], seconds) * PAGE_BYTES,
        .p50_us = latency_us(&recent, 0.5),
        .p99_us = latency_us(&recent, 0.99),
        .stall_share = ratio(recent.values[COUNT_STALL_TIME], seconds) / SECOND,
        .prefetch_accuracy = ratio(used, (double)prefetched),
    };
}

const char *reading_health_name(enum server_health health)
{
    static const char *const names[SERVER_HEALTHS] = {
        [SERVER_UP] = "up",     [SERVER_DRAINING] = "draining", [SERVER_AVOIDED] = "avoided",
        [SERVER_AWAY] = "away", [SERVER_LOST] = "lost",
    };
    return names[health];
}

const char *reading_redundancy_name(struct code code, char text[REDUNDANCY_TEXT_BYTES])
{
    if (code.parity == 0)
        return "none";
    if (code.data == 1 && code.parity == 1)
        return "mirror";
    snprintf(text, REDUNDANCY_TEXT_BYTES, "%u+%u", code.data, code.parity);
    return text;
}
