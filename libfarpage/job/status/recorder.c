#include "job/status/recorder.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "job/footprint/footprint.h"
#include "net/session/link.h"
#include "pager/kernel/threads.h"
#include "pager/space/trace.h"
#include "recording/recording_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* Then the time between samples doubles, so that a year takes some 6,000 of them. */
    SAMPLES_PER_PACE = 256,
    SAMPLES_PER_HISTOGRAM = 16,
};

#define FIRST_PACE (20 * MILLISECOND)
#define IDLE_PAUSE (100 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)

static struct {
    struct mutex lock;
    pthread_cond_t closing;
    pthread_t thread;
    struct job *job;                 /* NULL if there is no thread. */
    struct recording_writer *writer; /* NULL once the recording has ended or failed. */
    uint64_t started_at;
    uint64_t sample_due;
    uint64_t flushed_at;
    uint32_t sample_count;
    uint64_t user_time;
    uint64_t rises;        /* Of the footprint, as far as the file has them. */
    uint64_t concluded_at; /* The job's activity when the file was made whole. 0: it is not. */
} recorder = {.lock = MUTEX_OF_RANK(RANK_RECORDER), .closing = PTHREAD_COND_INITIALIZER};

/* /proc is read outside the job's lock, since there may be thousands of processes. */
static void count_processes(struct pager *pager, struct sample *sample)
{
    size_t count;
    struct space **spaces = pager_list_spaces(pager, &count);
    for (size_t i = 0; i < count; i++) {
        struct space *space = spaces[i];
        struct procfs_stat usage = process_stat(space->process.pid);
        if (usage.user_time > space->recorded_user_time) {
            recorder.user_time += usage.user_time - space->recorded_user_time;
            space->recorded_user_time = usage.user_time;
        }
        sample->threads += usage.threads > 0 ? usage.threads - 1 : 0; /* One is the agent. */
        space_release(space);
    }
    free(spaces);
    sample->user_time = recorder.user_time;
}

static void add_sample(const struct counters *counters, uint64_t now)
{
    struct pager *pager = recorder.job->pager;
    struct store_usage usage = store_usage(pager->store);
    struct footprint_figures memory = footprint_figures(pager);
    struct sample sample = {
        .time = now - recorder.started_at,
        .local_pages = memory.local / PAGE_BYTES,
        .far_pages = usage.slots,
        .faults = counters->values[COUNT_FAULTS],
        .demand_fetches = counters->values[COUNT_DEMAND_FETCHES],
        .pages_fetched = counters->values[COUNT_PAGES_FETCHED],
        .pages_prefetched = counters->values[COUNT_PAGES_PREFETCHED],
        .prefetches_used = counters->values[COUNT_PREFETCHES_USED],
        .pages_written = usage.pages_written,
        .bytes_written = usage.bytes_written,
        .stall_time = counters->values[COUNT_STALL_TIME],
        .total_pages = memory.now.total / PAGE_BYTES,
        .peak = memory.peak,
    };
    memcpy(sample.tier_bytes, usage.tier_bytes, sizeof sample.tier_bytes);
    memcpy(sample.peak_tier_bytes, usage.peak_tier_bytes, sizeof sample.peak_tier_bytes);
    count_processes(pager, &sample);
    trace_count(pager->trace, &sample);
    recording_writer_add_sample(recorder.writer, &sample);
    recorder.sample_due = now + (FIRST_PACE << recorder.sample_count++ / SAMPLES_PER_PACE);
}

static void add_latencies(const struct counters *counters)
{
    struct latency_bucket buckets[LATENCY_BUCKETS];
    size_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        if (counters->latencies[i] > 0)
            buckets[count++] =
                (struct latency_bucket){counters_bucket_middle(i), counters->latencies[i]};
    recording_writer_add_latencies(recorder.writer, buckets, count);
}

/* Only one ring's worth: a job can refill it for ever while a slow disk takes the last. */
static bool add_events(uint64_t now)
{
    struct trace *trace = recorder.job->pager->trace;
    uint32_t count = 0;
    for (struct event event; count < RING_EVENTS && trace_take(trace, &event); count++) {
        event.millisecond =
            (uint32_t)min_u64((now - recorder.started_at) / MILLISECOND, UINT32_MAX);
        recording_writer_add_event(recorder.writer, event);
    }
    return count > 0;
}

static void stop_writing(void)
{
    recording_writer_close(recorder.writer);
    recorder.writer = NULL;
    pthread_cond_signal(&recorder.closing);
}

static void flush(uint64_t now)
{
    recorder.flushed_at = now;
    int status = recording_writer_flush(recorder.writer);
    if (status == 0)
        return;
    log_line(LOG_ERROR, "cannot write the recording '%s' (%s); the job goes on without it",
             recorder.job->settings.record, strerror(-status));
    stop_writing();
}

/* Whoever reads a whole file as the job winds down must not find it growing. False: no events. */
static bool bring_up_to_date(bool concluding)
{
    struct counters counters = {0};
    pager_count(recorder.job->pager, &counters);
    uint64_t activity = 1 + counters.values[COUNT_FAULTS] + recorder.job->pager->spaces_attached;
    uint64_t rises = footprint_figures(recorder.job->pager).rises;
    if (activity == recorder.concluded_at && !(concluding && rises != recorder.rises))
        return false;
    recorder.rises = rises;
    recorder.concluded_at = concluding ? activity : 0;

    uint64_t now = clock_now();
    bool any = add_events(now);
    if (concluding || now >= recorder.sample_due) {
        add_sample(&counters, now);
        if (concluding || recorder.sample_count % SAMPLES_PER_HISTOGRAM == 0)
            add_latencies(&counters);
    }
    if (concluding)
        recording_writer_add_end(recorder.writer);
    if (concluding || now - recorder.flushed_at >= FLUSH_INTERVAL)
        flush(now);
    return any;
}

static void *record(void *unused)
{
    SCOPED_MUTEX(&recorder.lock);
    while (recorder.writer) {
        bool is_busy = bring_up_to_date(false) || recorder.sample_count < SAMPLES_PER_PACE;
        if (recorder.writer)
            mutex_wait_until(&recorder.lock, &recorder.closing,
                             clock_now() + (is_busy ? FIRST_PACE : IDLE_PAUSE));
    }
    return unused;
}

/* A list that does not fit loses whole servers from its end. */
static void name_servers(const struct store *store, char text[RECORDED_TEXT_BYTES])
{
    size_t length = 0;
    for (uint32_t i = 0; i < store_server_count(store); i++) {
        size_t added = (size_t)snprintf(text + length, RECORDED_TEXT_BYTES - length, "%s%s://%s",
                                        i > 0 ? "," : "",
                                        transport_name(link_transport(store_server(store, i))),
                                        link_name(store_server(store, i)));
        if (length + added >= RECORDED_TEXT_BYTES)
            break;
        length += added;
    }
    text[length] = '\0';
}

static struct recorded_job describe(const struct job *job)
{
    const struct settings *settings = &job->settings;
    struct recorded_job recorded = {
        .started_at = (uint64_t)time(NULL),
        .budget_pages = (uint64_t)job->pager->budget.granted,
        .buffer_pages = (uint64_t)job->pager->budget.overhead,
        .window_pages = job->pager->window_pages,
        .queue_depth = settings->queue_depth,
        .fault_threads = settings->fault_threads,
        .compression = settings->compress,
        .data_chunks = settings->redundancy.data,
        .parity_chunks = settings->redundancy.parity,
        .cpus = settings_count_cpus(),
    };
    snprintf(recorded.command, sizeof recorded.command, "%s", job->command);
    name_servers(job->pager->store, recorded.servers);
    const char *spill_dir = store_spill_dir(job->pager->store);
    snprintf(recorded.spill_dir, sizeof recorded.spill_dir, "%s", spill_dir ? spill_dir : "");
    return recorded;
}

static int check_apart_from_stats(const struct settings *settings, struct error *error)
{
    struct stat a;
    struct stat b;
    if (stat(settings->record, &a) == 0 && stat(settings->stats, &b) == 0 && a.st_dev == b.st_dev &&
        a.st_ino == b.st_ino)
        return error_set(error, -EINVAL, "--stats would overwrite it; name two files");
    return 0;
}

int recorder_open(struct job *job, struct error *error)
{
    if (!job->settings.record[0])
        return 0;
    struct recorded_job recorded = describe(job);
    /* Once before an old file is lost, and once when a new one exists. */
    int status = check_apart_from_stats(&job->settings, error);
    if (status == 0)
        status = recording_writer_open(job->settings.record, &recorded, &recorder.writer, error);
    /* A job inside a recorded one inherits the setting, and must run all the same. */
    if (status == -EBUSY) {
        log_line(LOG_WARN, "'%s': %s, so this one is not; give it a --record file of its own",
                 job->settings.record, error->text);
        return 0;
    }
    if (status == 0)
        status = check_apart_from_stats(&job->settings, error);
    if (status < 0)
        return error_set(error, status, "--record (FARPAGE_RECORD) '%.300s': %s",
                         job->settings.record, error->text);
    recorder.job = job;
    recorder.started_at = clock_now();
    status = thread_start(&recorder.thread, "farpage-record", record, NULL);
    return status < 0 ? error_set(error, status, "cannot start the recorder: %s", strerror(-status))
                      : 0;
}

void recorder_conclude(void)
{
    SCOPED_MUTEX(&recorder.lock);
    if (recorder.writer)
        bring_up_to_date(true);
}

void recorder_close(void)
{
    if (!recorder.job)
        return;
    recorder_conclude();
    mutex_lock(&recorder.lock);
    if (recorder.writer)
        stop_writing();
    mutex_unlock(&recorder.lock);
    pthread_join(recorder.thread, NULL);
}
