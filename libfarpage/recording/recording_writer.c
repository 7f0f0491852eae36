#include "recording/recording_writer.h"

#include "base/units.h"
#include "recording/format.h"
#include "recording/sampling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_BLOCK_BYTES = 32 << 10,
    TOUCHES_PER_LEVEL = 4 << 20,
    /* A replay with a smaller budget would be ruled by the policies' fixed sizes. */
    FEWEST_REPLAYED_PAGES = 16384,
};

/* The rest is for samples, which get ever rarer. */
#define MOST_TRACE_BYTES (RECORDING_MOST_BYTES - 4 * MIB)

struct scribe {
    FILE *file;
    uint64_t bytes;
    uint32_t sample_count;
    unsigned level;
    unsigned deepest_level;
    uint64_t kept_at_level[DEEPEST_LEVEL + 1]; /* How much a reader has to hold at each. */
    bool trace_has_ended;
    struct event before;
    struct cursor events;
    uint8_t event_bytes[MOST_BLOCK_BYTES];
    uint8_t other_bytes[MOST_BLOCK_BYTES];
    char file_buffer[4 * MOST_BLOCK_BYTES];
};

static void write_block(struct scribe *scribe, enum block_kind kind, const uint8_t *contents,
                        const uint8_t *end)
{
    size_t length = (size_t)(end - contents);
    struct block_head head = block_head_for(kind, contents, length);
    scribe->bytes += sizeof head + length;
    if (scribe->bytes > RECORDING_MOST_BYTES || ferror(scribe->file))
        return;
    fwrite(&head, sizeof head, 1, scribe->file);
    fwrite(contents, 1, length, scribe->file);
}

static void end_events(struct scribe *scribe)
{
    if (scribe->events.at)
        write_block(scribe, BLOCK_EVENTS, scribe->event_bytes, scribe->events.at);
    scribe->events.at = NULL;
}

static struct cursor begin_block(struct scribe *scribe)
{
    end_events(scribe);
    return (struct cursor){.at = scribe->other_bytes};
}

/* An earlier job's daemon may still be writing, so this one gets a new file under the name. */
static int clear_place(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return -EEXIST;
    char start[sizeof RECORDING_MAGIC] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    size_t length = fread(start, 1, sizeof start - 1, file);
    bool is_claimed = flock(fileno(file), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    fclose(file);
    if (length > 0 && strcmp(start, RECORDING_MAGIC) != 0)
        return -EEXIST;
    if (is_claimed)
        return -EBUSY;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
    return 0;
}

static void write_start(struct scribe *scribe, const struct recorded_job *job)
{
    scribe->bytes = (uint64_t)fprintf(scribe->file, RECORDING_MAGIC "%d\n", RECORDING_VERSION);
    struct cursor cursor = begin_block(scribe);
    put_text(&cursor, job->command);
    put_text(&cursor, job->servers);
    put_numbers(&cursor, &job->started_at, JOB_NUMBERS);
    put_text(&cursor, job->spill_dir);
    write_block(scribe, BLOCK_JOB, scribe->other_bytes, cursor.at);
}

int scribe_open(const char *path, const struct recorded_job *job, struct scribe **opened,
                struct error *error)
{
    int status = clear_place(path);
    if (status == -EEXIST)
        return error_set(
            error, status,
            "that exists and is not a recording, so it is left alone; name a new file");
    if (status == -EBUSY)
        return error_set(error, status, "another job is being recorded there");
    struct scribe *scribe = status == 0 ? calloc(1, sizeof *scribe) : NULL;
    if (scribe && (scribe->file = fopen(path, "we"))) {
        flock(fileno(scribe->file), LOCK_EX | LOCK_NB);
        setvbuf(scribe->file, scribe->file_buffer, _IOFBF, sizeof scribe->file_buffer);
        while (scribe->deepest_level < DEEPEST_LEVEL &&
               job->budget_pages >> (scribe->deepest_level + 1) >= FEWEST_REPLAYED_PAGES)
            scribe->deepest_level++;
        write_start(scribe, job);
        if (scribe_flush(scribe) == 0) {
            *opened = scribe;
            return 0;
        }
    }
    status = status < 0 ? status : -errno;
    if (scribe)
        scribe_close(scribe);
    return error_set(error, status, "cannot write there (%s); name another file",
                     strerror(-status));
}

void scribe_close(struct scribe *scribe)
{
    if (scribe->file)
        fclose(scribe->file);
    free(scribe);
}

static void put_part(struct scribe *scribe, const struct event *part)
{
    if (!scribe->events.at) {
        scribe->events.at = scribe->event_bytes;
        scribe->before = (struct event){0};
        put_number(&scribe->events, scribe->level);
    }
    put_event(&scribe->events, &scribe->before, part);
    scribe->before = *part;
    if (scribe->events.at > scribe->event_bytes + MOST_BLOCK_BYTES - MOST_EVENT_BYTES)
        end_events(scribe);
}

static void weigh(struct scribe *scribe, const struct event *event)
{
    for (unsigned level = scribe->level; level <= scribe->deepest_level; level++) {
        uint64_t before = scribe->kept_at_level[level];
        for (struct event rest = *event, part; thinning_next(level, &rest, &part);)
            scribe->kept_at_level[level] += event_weight(&part);
        if (scribe->kept_at_level[level] == before)
            return;
    }
}

void scribe_add_event(struct scribe *scribe, struct event event)
{
    for (struct event part;
         !scribe->trace_has_ended && thinning_next(scribe->level, &event, &part);) {
        weigh(scribe, &part);
        if (scribe->bytes > MOST_TRACE_BYTES ||
            scribe->kept_at_level[scribe->level] > MOST_TOUCHES) {
            struct cursor cursor = begin_block(scribe);
            put_number(&cursor, part.millisecond);
            write_block(scribe, BLOCK_TRACE_ENDS, scribe->other_bytes, cursor.at);
            scribe->trace_has_ended = true;
            return;
        }
        put_part(scribe, &part);
        if (scribe->kept_at_level[scribe->level] > TOUCHES_PER_LEVEL &&
            scribe->level < scribe->deepest_level) {
            end_events(scribe);
            scribe->level++;
        }
    }
}

void scribe_add_sample(struct scribe *scribe, const struct sample *sample)
{
    if (scribe->sample_count == MOST_SAMPLES)
        return;
    scribe->sample_count++;
    struct cursor cursor = begin_block(scribe);
    put_numbers(&cursor, sample, SAMPLE_NUMBERS);
    put_numbers(&cursor, sample->tier_bytes, TIERS);
    put_numbers(&cursor, sample->peak_tier_bytes, TIERS);
    write_block(scribe, BLOCK_SAMPLE, scribe->other_bytes, cursor.at);
}

void scribe_add_latencies(struct scribe *scribe, const struct latency_bucket *buckets, size_t count)
{
    struct cursor cursor = begin_block(scribe);
    for (size_t i = 0; i < min_u64(count, MOST_LATENCY_BUCKETS); i++) {
        put_number(&cursor, buckets[i].time);
        put_number(&cursor, buckets[i].faults);
    }
    write_block(scribe, BLOCK_LATENCIES, scribe->other_bytes, cursor.at);
}

void scribe_add_end(struct scribe *scribe)
{
    write_block(scribe, BLOCK_END, scribe->other_bytes, begin_block(scribe).at);
    flock(fileno(scribe->file), LOCK_UN);
}

int scribe_flush(struct scribe *scribe)
{
    return ferror(scribe->file) || fflush(scribe->file) != 0 ? -(errno ? errno : EIO) : 0;
}
