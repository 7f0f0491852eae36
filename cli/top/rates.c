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
static bool counts_are_sane(const struct vitals *vitals)
{
    uint64_t all =
        vitals->local_bytes | vitals->budget_bytes | vitals->far_bytes | vitals->pages_written;
    all |= vitals->footprint.total | vitals->footprint.pager | vitals->footprint.unpaged;
    for (size_t i = 0; i < UNPAGED_KINDS; i++)
        all |= vitals->footprint.kinds[i];
    for (size_t i = 0; i < TIERS; i++)
        all |= vitals->tier_bytes[i];
    for (size_t i = 0; i < COUNTERS; i++)
        all |= vitals->counters.values[i];
    return all <= INT64_MAX;
}

bool reading_accept(struct vitals *vitals, size_t length)
{
    if (length != sizeof *vitals || vitals->version != VITALS_VERSION ||
        vitals->server_count > MAX_SERVERS || !counts_are_sane(vitals))
        return false;
    make_printable(vitals->command, sizeof vitals->command);
    make_printable(vitals->spill_dir, sizeof vitals->spill_dir);
    for (uint32_t i = 0; i < vitals->server_count; i++) {
        struct server_vitals *server = &vitals->servers[i];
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

struct rates reading_compare(const struct vitals *earlier, const struct vitals *later)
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
