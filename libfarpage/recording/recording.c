#include "recording/recording.h"

#include "base/quantity.h"
#include "base/units.h"
#include "recording/format.h"
#include "recording/sampling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_FIRST_LINE = 32
};

struct parser {
    struct recording *recording;
    uint8_t *start;
    struct cursor file;
    unsigned level;
    size_t event_capacity;
    uint64_t touches;
};

/* A machine that loses power can leave zeros where the last writes were to go. */
static bool is_all_zeros(const uint8_t *at, const uint8_t *end)
{
    return at == end || (*at == 0 && memcmp(at, at + 1, (size_t)(end - at) - 1) == 0);
}

/* The kind of the next block. 0: there is none, and then `file` may be broken. */
static unsigned next_block(struct cursor *file, struct cursor *contents)
{
    struct block_head head;
    if ((size_t)(file->end - file->at) < sizeof head)
        return 0;
    memcpy(&head, file->at, sizeof head);
    uint8_t *first = file->at + sizeof head;
    unsigned kind = head.kind_and_length >> BLOCK_LENGTH_BITS;
    size_t length = head.kind_and_length % (1 << BLOCK_LENGTH_BITS);
    if (head.complement != ~head.kind_and_length || kind == 0) {
        file->broken = !is_all_zeros(file->at, file->end);
        return 0;
    }
    if (length > (size_t)(file->end - first))
        return 0;
    file->broken = block_head_for(kind, first, length).checksum != head.checksum;
    if (file->broken)
        return 0;
    *contents = (struct cursor){.at = first, .end = first + length};
    file->at = contents->end;
    return kind;
}

static unsigned find_last_level(struct cursor file)
{
    uint64_t level = 0;
    struct cursor contents;
    for (unsigned kind; (kind = next_block(&file, &contents));)
        if (kind == BLOCK_EVENTS)
            level = max_u64(level, take_number(&contents));
    return (unsigned)min_u64(level, DEEPEST_LEVEL);
}

static bool within(uint64_t value, uint64_t least, uint64_t most)
{
    return value >= least && value <= most;
}

static void take_job(struct cursor *contents, struct recording *recording)
{
    struct recorded_job *job = &recording->job;
    take_text(contents, job->command);
    take_text(contents, job->servers);
    take_numbers(contents, &job->started_at, JOB_NUMBERS, JOB_NUMBERS);
    recording->has_tiers = contents->at < contents->end;
    if (recording->has_tiers)
        take_text(contents, job->spill_dir);
    contents->broken |=
        !within(job->budget_pages, MIN_LOCAL_MEMORY / PAGE_BYTES, UINT64_MAX / PAGE_BYTES) ||
        job->buffer_pages > job->budget_pages / 2 ||
        !within(job->window_pages, 1, MAX_PREFETCH_PAGES) ||
        !within(job->queue_depth, 1, MAX_QUEUE_DEPTH) ||
        !within(job->fault_threads, 1, MAX_FAULT_THREADS) ||
        !within(job->data_chunks, 1, MAX_DATA_CHUNKS) || job->parity_chunks > MAX_PARITY_CHUNKS ||
        job->compression > COMPRESS_OFF;
}

static void take_sample(struct cursor *contents, struct recording *recording)
{
    struct sample sample = {0};
    take_numbers(contents, &sample, LEAST_SAMPLE_NUMBERS, SAMPLE_NUMBERS);
    if (contents->at < contents->end) {
        take_numbers(contents, sample.tier_bytes, TIERS, TIERS);
        take_numbers(contents, sample.peak_tier_bytes, TIERS, TIERS);
    }
    contents->broken |=
        recording->sample_count > MOST_SAMPLES || sample.time < recording_totals(recording)->time;
    if (!contents->broken)
        recording->samples[recording->sample_count++] = sample;
}

static void take_latencies(struct cursor *contents, struct recording *recording)
{
    size_t count = 0;
    for (; contents->at < contents->end && count < MOST_LATENCY_BUCKETS; count++) {
        recording->latencies[count].time = take_number(contents);
        recording->latencies[count].faults = take_number(contents);
    }
    recording->latency_count = count;
}

static bool keep_event(struct parser *parser, const struct event *event)
{
    struct recording *recording = parser->recording;
    if (recording->event_count == parser->event_capacity) {
        size_t capacity = 2 * parser->event_capacity + 1024;
        struct event *events = reallocarray(recording->events, capacity, sizeof *events);
        if (!events)
            return false;
        recording->events = events;
        parser->event_capacity = capacity;
    }
    recording->events[recording->event_count++] = *event;
    return true;
}

static int take_events(struct cursor *contents, struct parser *parser)
{
    contents->broken |= take_number(contents) > parser->level;
    for (struct event event = {0}; contents->at < contents->end && !contents->broken;) {
        event = take_event(contents, &event);
        for (struct event rest = event, part;
             !contents->broken && sampling_next(parser->level, &rest, &part);) {
            parser->touches += event_weight(&part);
            contents->broken = parser->touches > MOST_TOUCHES;
            if (!keep_event(parser, &part))
                return -ENOMEM;
        }
    }
    return 0;
}

/* Kinds that a later version has added are skipped. */
static int take_block(struct parser *parser, unsigned kind, struct cursor *contents)
{
    struct recording *recording = parser->recording;
    recording->is_whole = kind == BLOCK_END;
    contents->broken = (kind == BLOCK_JOB) != (recording->job.budget_pages == 0);
    if (kind == BLOCK_JOB)
        take_job(contents, recording);
    else if (kind == BLOCK_SAMPLE)
        take_sample(contents, recording);
    else if (kind == BLOCK_LATENCIES)
        take_latencies(contents, recording);
    else if (kind == BLOCK_TRACE_ENDS)
        recording->traced_until = take_number(contents) * MILLISECOND;
    return kind == BLOCK_EVENTS ? take_events(contents, parser) : 0;
}

static int take_first_line(struct cursor *file, struct error *error)
{
    char line[LONGEST_FIRST_LINE] = "";
    memcpy(line, file->at, min_u64(sizeof line - 1, (uint64_t)(file->end - file->at)));
    char *end = line;
    unsigned long version = strncmp(line, RECORDING_MAGIC, strlen(RECORDING_MAGIC)) == 0
                                ? strtoul(line + strlen(RECORDING_MAGIC), &end, 10)
                                : 0;
    if (version == 0 || *end != '\n')
        return error_set(error, -EINVAL, "it is %s: make one with `farpage run --record FILE`",
                         file->at == file->end ? "empty, not a recording" : "not a recording");
    if (version > RECORDING_VERSION)
        return error_set(error, -ENOTSUP,
                         "it has version %lu, and this farpage reads up to %d: upgrade farpage",
                         version, RECORDING_VERSION);
    file->at += end + 1 - line;
    return 0;
}

static int parse(struct parser *parser, struct error *error)
{
    struct recording *recording = parser->recording;
    int status = take_first_line(&parser->file, error);
    if (status < 0)
        return status;
    parser->level = find_last_level(parser->file);
    recording->sampling = UINT64_C(1) << parser->level;
    recording->traced_until = UINT64_MAX;

    struct cursor contents = {0};
    const uint8_t *block = parser->file.at;
    for (unsigned kind; (kind = next_block(&parser->file, &contents)); block = parser->file.at) {
        if (take_block(parser, kind, &contents) < 0)
            return error_set(error, -ENOMEM, "there is too little memory to read it");
        if (contents.broken)
            break;
    }
    if (parser->file.broken || contents.broken)
        return error_set(error, -EBADMSG,
                         "it is damaged after byte %td: copy it again, or record the job again",
                         block - parser->start);
    if (recording->job.budget_pages == 0)
        return error_set(error, -EBADMSG,
                         "it was cut short before it says anything: record the job again");
    recording->is_whole &= parser->file.at == parser->file.end;
    recording->traced_until = min_u64(recording->traced_until, recording_totals(recording)->time);
    return 0;
}

int recording_parse(uint8_t *bytes, size_t length, struct recording *recording, struct error *error)
{
    /* The first sample is the job's start, which is all zeros and so is not in the file. */
    *recording = (struct recording){
        .samples = calloc(1 + MOST_SAMPLES, sizeof *recording->samples),
        .sample_count = 1,
        .latencies = calloc(MOST_LATENCY_BUCKETS, sizeof *recording->latencies),
    };
    struct parser parser = {
        .recording = recording, .start = bytes, .file = {.at = bytes, .end = bytes + length}};
    int status = recording->samples && recording->latencies
                     ? parse(&parser, error)
                     : error_set(error, -ENOMEM, "there is too little memory to read it");
    if (status < 0)
        recording_free(recording);
    return status;
}

int recording_read(const char *path, struct recording *recording, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, -errno, "'%.300s': cannot open it: %s", path, strerror(errno));
    /* It may be a pipe, whose length is not known ahead. */
    uint8_t *bytes = malloc(RECORDING_MOST_BYTES + 1);
    size_t length = bytes ? fread(bytes, 1, RECORDING_MOST_BYTES + 1, file) : 0;
    int status;
    if (!bytes || ferror(file))
        status = error_set(error, -errno, "cannot read it: %s", strerror(errno));
    else if (length > RECORDING_MOST_BYTES)
        status = error_set(error, -EFBIG, "it is larger than %s, which no recording is",
                           SIZE_TEXT(RECORDING_MOST_BYTES));
    else
        status = recording_parse(bytes, length, recording, error);
    free(bytes);
    fclose(file);
    return status < 0 ? error_set(error, status, "'%.300s': %s", path, error->text) : 0;
}

void recording_free(struct recording *recording)
{
    free(recording->events);
    free(recording->latencies);
    free(recording->samples);
}
