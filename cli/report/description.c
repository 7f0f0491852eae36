#include "description.h"

#include "../tiers.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Each text lasts until the end of the block that asks for it. */
#define PAGES(pages) SIZE_TEXT(bytes_of_pages(pages))
#define COUNT(count) count_format(count, (char[QUANTITY_TEXT_BYTES]){0})

static const char *count_format(uint64_t count, char text[QUANTITY_TEXT_BYTES])
{
    char digits[QUANTITY_TEXT_BYTES];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *at = text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return text;
}

static uint64_t nearest_count(double value)
{
    return (uint64_t)fmin(fmax(round(value), 0), 0x1p63);
}

__attribute__((format(printf, 3, 4))) static void
add_fact(struct description *description, const char *label, const char *format, ...)
{
    struct fact *fact = &description->facts[description->fact_count++];
    fact->label = label;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fact->value, sizeof fact->value, format, arguments);
    va_end(arguments);
}

static void tell_job(struct description *description, const struct recording *recording)
{
    const struct recorded_job *job = &recording->job;
    add_fact(description, "Command", "%s", job->command);
    struct tm calendar;
    char date[QUANTITY_TEXT_BYTES];
    if (gmtime_r(&(time_t){(time_t)job->started_at}, &calendar) &&
        strftime(date, sizeof date, "%F %T UTC", &calendar))
        add_fact(description, "Started", "%s", date);
    add_fact(description, "Ran for", "%s%s", recording->is_whole ? "" : "at least ",
             DURATION_TEXT(recording_totals(recording)->time));
    const char *none = *job->spill_dir ? "none" : "none: the embedded store";
    add_fact(description, "Servers", "%s", *job->servers ? job->servers : none);
    if (*job->spill_dir)
        add_fact(description, "Disk", "%s", job->spill_dir);
    add_fact(description, "Budget", "%s", PAGES(job->budget_pages));
}

static void tell_footprint(struct description *description, const struct footprint *peak)
{
    if (peak->total == 0)
        return;
    add_fact(description, "Peak in all", "%s of its machine's memory, with up to %s in the pager",
             SIZE_TEXT(peak->total), SIZE_TEXT(peak->pager));
    char kinds[RECORDED_TEXT_BYTES] = "";
    size_t used = 0;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        if (peak->kinds[kind] >= MIB)
            used +=
                (size_t)snprintf(kinds + used, sizeof kinds - used, "%s %s %s", used ? "," : ":",
                                 unpaged_names(kind)->words, SIZE_TEXT(peak->kinds[kind]));
    add_fact(description, "Peak unpaged", "%s%s", SIZE_TEXT(peak->unpaged), kinds);
}

static void tell_tiers(struct description *description, const uint64_t peaks[TIERS])
{
    char tiers[RECORDED_TEXT_BYTES];
    size_t used = 0;
    for (enum tier tier = 0; tier < TIERS; tier++)
        if (peaks[tier] > 0)
            used += (size_t)snprintf(tiers + used, sizeof tiers - used, "%s%s %s", used ? ", " : "",
                                     SIZE_TEXT(peaks[tier]), tier_names(tier)->words);
    if (used > 0)
        add_fact(description, "Peak stored", "%s", tiers);
}

static void tell_paging(struct description *description, const struct summary *summary)
{
    const struct sample *totals = recording_totals(summary->recording);
    add_fact(description, "Peak memory", "%s local, %s far", SIZE_TEXT(summary->peak_local_bytes),
             SIZE_TEXT(summary->peak_far_bytes));
    tell_tiers(description, totals->peak_tier_bytes);
    tell_footprint(description, &totals->peak);
    if (totals->faults == 0)
        add_fact(description, "Faults", "none");
    else
        add_fact(description, "Faults", "%s, of which %s fetched a page on demand",
                 COUNT(totals->faults),
                 totals->demand_fetches > 0 ? COUNT(totals->demand_fetches) : "none");
    add_fact(description, "Traffic", "%s fetched, %s written", PAGES(totals->pages_fetched),
             PAGES(totals->pages_written));
    if (summary->timed_faults > 0)
        add_fact(description, "Fault latency", "median %s, 99%% within %s, 99.9%% within %s",
                 DURATION_TEXT(summary->fault_p50), DURATION_TEXT(summary->fault_p99),
                 DURATION_TEXT(summary->fault_p999));
    if (totals->stall_time > 0)
        add_fact(description, "Stalled", "%s summed over threads, %.0f%% of the run time",
                 DURATION_TEXT(totals->stall_time),
                 100 * ratio_of((double)totals->stall_time, (double)totals->time));
    if (totals->pages_prefetched > 0)
        add_fact(description, "Prefetch", "%.0f%% of %s pages were used",
                 100 * summary->prefetch_accuracy, COUNT(totals->pages_prefetched));
    else
        add_fact(description, "Prefetch", "%s",
                 summary->recording->job.window_pages == 1 ? "off" : "nothing was fetched ahead");
    if (summary->compression_ratio > 0)
        add_fact(description, "Compressibility", "%.1f to 1 with LZ4, on a sample of %s pages",
                 summary->compression_ratio, COUNT(totals->tried_pages));
}

static void tell_verdict(struct description *description, const struct summary *summary)
{
    const struct prediction *recorded = &summary->curve.points[0];
    const struct prediction *advised = summary->advised;
    const char *budget = PAGES(recorded->budget_pages);
    if (summary->verdict == VERDICT_FITS) {
        description->headline = summary->recording->is_whole
                                    ? "This job fitted its budget."
                                    : "This job has fitted its budget so far.";
        snprintf(description->reason, SENTENCE_BYTES,
                 "Nothing went far at %s. To learn whether far memory suits it, record it with a "
                 "--local-memory well below its peak.",
                 budget);
        return;
    }
    if (summary->verdict == VERDICT_UNPAGED) {
        const struct footprint *peak = &recording_totals(summary->recording)->peak;
        description->headline = "This job went over its budget, with memory that is not paged.";
        snprintf(description->reason, SENTENCE_BYTES,
                 "Nothing went far at %s, but it took %s. Up to %s was unpaged, most of all %s.",
                 budget, SIZE_TEXT(peak->total), SIZE_TEXT(peak->unpaged),
                 unpaged_names(unpaged_largest(peak->kinds))->words);
        return;
    }

    size_t used = (size_t)snprintf(
        description->reason, SENTENCE_BYTES,
        "With %s local, it took an estimated %.3g times as long as with all its memory local.",
        budget, recorded->slowdown);
    char *rest = description->reason + used;
    if (summary->verdict == VERDICT_SUITS) {
        description->headline = "Far memory suits this job at this budget.";
        snprintf(rest, SENTENCE_BYTES - used, " Up to %s was far.",
                 SIZE_TEXT(summary->peak_far_bytes));
    } else if (summary->verdict == VERDICT_NEEDS_MORE) {
        description->headline = "Far memory suits this job, with a larger budget.";
        snprintf(rest, SENTENCE_BYTES - used,
                 " With %s, %.0f%% of what it needs to fit, that should fall to %.3g.",
                 PAGES(advised->budget_pages), 100 * summary_local_share(summary, advised),
                 advised->slowdown);
    } else if (summary->curve.count == 1) {
        description->headline = "Far memory is costly for this job at this budget.";
        snprintf(rest, SENTENCE_BYTES - used, " The trace holds too little to predict another.");
    } else {
        description->headline = "Far memory is costly for this job.";
        snprintf(rest, SENTENCE_BYTES - used,
                 " No larger budget that saves %.0f%% of its memory is predicted to bring that "
                 "down to %g. Other settings may help: see farpage tune.",
                 100 * WORTHWHILE_SAVING, TOLERABLE_SLOWDOWN);
    }
}

/* The predictions price every fetch as the recorded ones went, wherever those came from. */
static const char *remote_location(const struct recording *recording)
{
    const struct recorded_job *job = &recording->job;
    if (*job->servers)
        return recording_totals(recording)->peak_tier_bytes[TIER_DISK] == 0
                   ? NULL
                   : "Some far pages went to this machine's disk, because no server could take "
                     "them. The predictions mix the disk's speed with that of the servers.";
    if (*job->spill_dir)
        return "Far pages stayed on this machine, on its disk or compressed in its memory. With "
               "servers or another disk, a fetch may be faster or slower than is assumed here.";
    return "Far pages stayed on this machine, in the embedded store. From a disk or over a "
           "network, each fetch takes longer than is assumed here.";
}

static void tell_caveats(struct description *description, const struct summary *summary)
{
    const struct recording *recording = summary->recording;
    if (!recording->is_whole)
        snprintf(description->caveats[description->caveat_count++], SENTENCE_BYTES,
                 "The recording was cut short, or the job still runs. All of this covers only its "
                 "first %s.",
                 DURATION_TEXT(recording_totals(recording)->time));
    if (recording->sampling > 1)
        snprintf(description->caveats[description->caveat_count++], SENTENCE_BYTES,
                 "The trace was thinned to one part in %s of the address space. The heat map and "
                 "the predictions rest on that sample; the totals are exact.",
                 COUNT(recording->sampling));
    if (summary->is_traced_in_part)
        snprintf(description->caveats[description->caveat_count++], SENTENCE_BYTES,
                 "Only the first %s was traced. The heat map ends there, and the predictions "
                 "take the rest of the job to be alike.",
                 DURATION_TEXT(recording->traced_until));
    if (recording_totals(recording)->lost_events > 0)
        snprintf(description->caveats[description->caveat_count++], SENTENCE_BYTES,
                 "The trace lacks %s events, which came faster than the file took them. Record to "
                 "a faster disk for better predictions.",
                 COUNT(recording_totals(recording)->lost_events));
    const char *where = remote_location(recording);
    if (where && summary->verdict != VERDICT_FITS && summary->verdict != VERDICT_UNPAGED)
        snprintf(description->caveats[description->caveat_count++], SENTENCE_BYTES, "%s", where);
}

static void tell_forecast(struct description *description, const struct summary *summary)
{
    static const char headings[FORECAST_COLUMNS][QUANTITY_TEXT_BYTES] = {
        "Budget", "Slowdown", "Run time", "Fetched", "On demand"};
    const struct curve *curve = &summary->curve;
    memcpy(description->forecast[description->forecast_rows++], headings, sizeof headings);
    for (size_t i = 0; i < curve->count; i++) {
        const struct prediction *point = &curve->points[i];
        char(*cells)[QUANTITY_TEXT_BYTES] = description->forecast[description->forecast_rows++];
        size_format(bytes_of_pages(point->budget_pages), cells[0]);
        snprintf(cells[1], QUANTITY_TEXT_BYTES, "%.2f", point->slowdown);
        duration_format(nearest_count(point->slowdown * curve->native_seconds * SECOND), cells[2]);
        size_format(bytes_of_pages(nearest_count(point->pages_fetched)), cells[3]);
        count_format(nearest_count(point->demand_fetches), cells[4]);
    }
    snprintf(description->unknown, SENTENCE_BYTES,
             "This recording cannot know any budget below its own %s, because a touch of a local "
             "page leaves no trace. To see further, record the job with a smaller one.",
             PAGES(summary->recording->job.budget_pages));
    if (summary->curve_rises)
        description->rise =
            "The slowdown rises in places: when a loop does not fit, the pager can keep "
            "less of it local at a larger budget.";
}

void description_make(struct description *description, const struct summary *summary)
{
    *description = (struct description){0};
    tell_verdict(description, summary);
    tell_caveats(description, summary);
    tell_job(description, summary->recording);
    tell_paging(description, summary);
    tell_forecast(description, summary);
}
