#include "formats.h"

#include "../tiers.h"
#include "base/units.h"
#include "options/json.h"

#include <errno.h>
#include <math.h>

enum {
    SCHEMA_VERSION = 1
};

static const char *const verdict_names[] = {
    [VERDICT_FITS] = "fits",     [VERDICT_UNPAGED] = "unpaged",
    [VERDICT_SUITS] = "suits",   [VERDICT_NEEDS_MORE] = "needs_more",
    [VERDICT_COSTLY] = "costly",
};

/* A recording need not have the footprint. */
static json_t *if_measured(const struct footprint *peak, uint64_t bytes)
{
    return peak->total > 0 ? json_count(bytes) : json_null();
}

static json_t *in_units(uint64_t time, uint64_t unit)
{
    return json_real((double)time / (double)unit);
}

static json_t *describe_curve(const struct curve *curve)
{
    json_t *points = json_array();
    for (size_t i = 0; i < curve->count; i++) {
        const struct prediction *point = &curve->points[i];
        json_array_append_new(points, json_pack("{so sf sf sf}", "budget_bytes",
                                                json_count(bytes_of_pages(point->budget_pages)),
                                                "slowdown", point->slowdown, "pages_fetched",
                                                round(point->pages_fetched), "demand_fetches",
                                                round(point->demand_fetches)));
    }
    return points;
}

int json_write(FILE *out, const struct summary *summary)
{
    const struct recording *recording = summary->recording;
    const struct sample *totals = recording_totals(recording);
    const struct footprint *peak = &totals->peak;
    bool is_timed = summary->timed_faults > 0;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"schema_version", json_count(SCHEMA_VERSION)},
        {"command", json_string(recording->job.command)},
        {"servers", json_string(recording->job.servers)},
        {"spill_dir", json_string(recording->job.spill_dir)},
        {"started_at", json_count(recording->job.started_at)},
        {"seconds", in_units(totals->time, SECOND)},
        {"whole", json_boolean(recording->is_whole)},
        {"thinning", json_count(recording->sampling)},
        {"traced_seconds", in_units(min_u64(recording->traced_until, totals->time), SECOND)},
        {"lost_events", json_count(totals->lost_events)},
        {"budget_bytes", json_count(bytes_of_pages(recording->job.budget_pages))},
        {"peak_local_bytes", json_count(summary->peak_local_bytes)},
        {"peak_far_bytes", json_count(summary->peak_far_bytes)},
        {"peak_total_bytes", if_measured(peak, peak->total)},
        {"peak_pager_bytes", if_measured(peak, peak->pager)},
        {"peak_unpaged_bytes", if_measured(peak, peak->unpaged)},
        {"faults", json_count(totals->faults)},
        {"demand_fetches", json_count(totals->demand_fetches)},
        {"pages_fetched", json_count(totals->pages_fetched)},
        {"pages_prefetched", json_count(totals->pages_prefetched)},
        {"prefetches_used", json_count(totals->prefetches_used)},
        {"pages_written", json_count(totals->pages_written)},
        {"bytes_written", json_count(totals->bytes_written)},
        {"stall_seconds", in_units(totals->stall_time, SECOND)},
        {"fault_p50_us", is_timed ? in_units(summary->fault_p50, MICROSECOND) : json_null()},
        {"fault_p99_us", is_timed ? in_units(summary->fault_p99, MICROSECOND) : json_null()},
        {"fault_p999_us", is_timed ? in_units(summary->fault_p999, MICROSECOND) : json_null()},
        {"prefetch_accuracy",
         totals->pages_prefetched ? json_real(summary->prefetch_accuracy) : json_null()},
        {"compression_ratio",
         summary->compression_ratio > 0 ? json_real(summary->compression_ratio) : json_null()},
        {"native_seconds", json_real(summary->curve.native_seconds)},
        {"curve", describe_curve(&summary->curve)},
        {"unknown_below_bytes", json_count(bytes_of_pages(recording->job.budget_pages))},
        {"verdict", json_string(verdict_names[summary->verdict])},
        {"verdict_budget_bytes", json_count(bytes_of_pages(summary->advised->budget_pages))},
    };

    json_auto_t *all = json_object();
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        failed |= json_object_set_new(all, members[i].key, members[i].value) < 0;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        failed |= json_object_set_new(all, unpaged_names(kind)->peak_key,
                                      if_measured(peak, peak->kinds[kind])) < 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        json_t *bytes =
            recording->has_tiers ? json_count(totals->peak_tier_bytes[tier]) : json_null();
        failed |= json_object_set_new(all, tier_names(tier)->peak_key, bytes) < 0;
    }
    if (!failed)
        json_print(out, json_incref(all), 12);
    return failed ? -ENOMEM : 0;
}
