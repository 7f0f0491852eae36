#include "summary.h"

#include "base/units.h"

#include <math.h>

uint64_t bytes_of_pages(uint64_t pages)
{
    return min_u64(pages, INT64_MAX / PAGE_BYTES) * PAGE_BYTES;
}

double summary_local_share(const struct summary *summary, const struct prediction *point)
{
    const struct curve *curve = &summary->curve;
    return ratio_of((double)point->budget_pages,
                    (double)curve->points[curve->count - 1].budget_pages);
}

static uint64_t latency_quantile(const struct summary *summary, double quantile)
{
    const struct recording *recording = summary->recording;
    double below = 0;
    uint64_t time = 0;
    for (size_t i = 0; i < recording->latency_count && below < quantile * summary->timed_faults;
         i++) {
        below += (double)recording->latencies[i].faults;
        time = recording->latencies[i].time;
    }
    return time;
}

static void find_latencies(struct summary *summary)
{
    for (size_t i = 0; i < summary->recording->latency_count; i++)
        summary->timed_faults += (double)summary->recording->latencies[i].faults;
    summary->fault_p50 = latency_quantile(summary, 0.5);
    summary->fault_p99 = latency_quantile(summary, 0.99);
    summary->fault_p999 = latency_quantile(summary, 0.999);
}

static void find_peaks(struct summary *summary)
{
    for (size_t i = 0; i < summary->recording->sample_count; i++) {
        const struct sample *sample = &summary->recording->samples[i];
        summary->peak_local_bytes =
            max_u64(summary->peak_local_bytes, bytes_of_pages(sample->local_pages));
        summary->peak_far_bytes =
            max_u64(summary->peak_far_bytes, bytes_of_pages(sample->far_pages));
    }
}

static bool rises(const struct curve *curve)
{
    double least = curve->points[0].slowdown;
    for (size_t i = 1; i < curve->count; i++) {
        if (curve->points[i].slowdown > NOTICEABLE_RISE * least)
            return true;
        least = fmin(least, curve->points[i].slowdown);
    }
    return false;
}

static enum verdict judge(struct summary *summary)
{
    const struct sample *totals = recording_totals(summary->recording);
    const struct curve *curve = &summary->curve;
    summary->advised = &curve->points[0];
    if (totals->pages_written == 0 && totals->pages_fetched == 0)
        return totals->peak.total > bytes_of_pages(summary->recording->job.budget_pages)
                   ? VERDICT_UNPAGED
                   : VERDICT_FITS;
    if (curve->points[0].slowdown <= TOLERABLE_SLOWDOWN)
        return VERDICT_SUITS;
    for (size_t i = 1; i < curve->count; i++) {
        if (curve->points[i].slowdown <= TOLERABLE_SLOWDOWN &&
            summary_local_share(summary, &curve->points[i]) <= 1 - WORTHWHILE_SAVING) {
            summary->advised = &curve->points[i];
            return VERDICT_NEEDS_MORE;
        }
    }
    return VERDICT_COSTLY;
}

void summary_make(struct summary *summary, const struct recording *recording,
                  const struct curve *curve)
{
    const struct sample *totals = recording_totals(recording);
    *summary = (struct summary){
        .recording = recording,
        .curve = *curve,
        .prefetch_accuracy =
            fmin(ratio_of((double)totals->prefetches_used, (double)totals->pages_prefetched), 1),
        .compression_ratio =
            ratio_of((double)totals->tried_pages * PAGE_BYTES, (double)totals->tried_bytes),
        .is_traced_in_part = recording->traced_until < totals->time,
        .curve_rises = rises(curve),
    };
    find_peaks(summary);
    find_latencies(summary);
    summary->verdict = judge(summary);
}
