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

struct recording_writer {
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

static void write_block(struct recording_writer *recording_writer, enum block_kind kind,
                        const uint8_t *contents, const uint8_t *end)
{
    size_t length = (size_t)(end - contents);
    struct block_head head = block_head_for(kind, contents, length);
    recording_writer->bytes += sizeof head + length;
    if (recording_writer->bytes > RECORDING_MOST_BYTES || ferror(recording_writer->file))
        return;
    fwrite(&head, sizeof head, 1, recording_writer->file);
    fwrite(contents, 1, length, recording_writer->file);
}

static void end_events(struct recording_writer *recording_writer)
{
    if (recording_writer->events.at)
        write_block(recording_writer, BLOCK_EVENTS, recording_writer->event_bytes,
                    recording_writer->events.at);
    recording_writer->events.at = NULL;
}

static struct cursor begin_block(struct recording_writer *recording_writer)
{
    end_events(recording_writer);
    return (struct cursor){.at = recording_writer->other_bytes};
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

static void write_start(struct recording_writer *recording_writer, const struct recorded_job *job)
{
    recording_writer->bytes =
        (uint64_t)fprintf(recording_writer->file, RECORDING_MAGIC "%d\n", RECORDING_VERSION);
    struct cursor cursor = begin_block(recording_writer);
    put_text(&cursor, job->command);
    put_text(&cursor, job->servers);
    put_numbers(&cursor, &job->started_at, JOB_NUMBERS);
    put_text(&cursor, job->spill_dir);
    write_block(recording_writer, BLOCK_JOB, recording_writer->other_bytes, cursor.at);
}

int recording_writer_open(const char *path, const struct recorded_job *job,
                          struct recording_writer **opened, struct error *error)
{
    int status = clear_place(path);
    if (status == -EEXIST)
        return error_set(
            error, status,
            "that exists and is not a recording, so it is left alone; name a new file");
    if (status == -EBUSY)
        return error_set(error, status, "another job is being recorded there");
    struct recording_writer *recording_writer =
        status == 0 ? calloc(1, sizeof *recording_writer) : NULL;
    if (recording_writer && (recording_writer->file = fopen(path, "we"))) {
        flock(fileno(recording_writer->file), LOCK_EX | LOCK_NB);
        setvbuf(recording_writer->file, recording_writer->file_buffer, _IOFBF,
                sizeof recording_writer->file_buffer);
        while (recording_writer->deepest_level < DEEPEST_LEVEL &&
               job->budget_pages >> (recording_writer->deepest_level + 1) >= FEWEST_REPLAYED_PAGES)
            recording_writer->deepest_level++;
        write_start(recording_writer, job);
        if (recording_writer_flush(recording_writer) == 0) {
            *opened = recording_writer;
            return 0;
        }
    }
    status = status < 0 ? status : -errno;
    if (recording_writer)
        recording_writer_close(recording_writer);
    return error_set(error, status, "cannot write there (%s); name another file",
                     strerror(-status));
}

void recording_writer_close(struct recording_writer *recording_writer)
{
    if (recording_writer->file)
        fclose(recording_writer->file);
    free(recording_writer);
}

static void put_part(struct recording_writer *recording_writer, const struct event *part)
{
    if (!recording_writer->events.at) {
        recording_writer->events.at = recording_writer->event_bytes;
        recording_writer->before = (struct event){0};
        put_number(&recording_writer->events, recording_writer->level);
    }
    put_event(&recording_writer->events, &recording_writer->before, part);
    recording_writer->before = *part;
    if (recording_writer->events.at >
        recording_writer->event_bytes + MOST_BLOCK_BYTES - MOST_EVENT_BYTES)
        end_events(recording_writer);
}

static void weigh(struct recording_writer *recording_writer, const struct event *event)
{
    for (unsigned level = recording_writer->level; level <= recording_writer->deepest_level;
         level++) {
        uint64_t before = recording_writer->kept_at_level[level];
        for (struct event rest = *event, part; sampling_next(level, &rest, &part);)
            recording_writer->kept_at_level[level] += event_weight(&part);
        if (recording_writer->kept_at_level[level] == before)
            return;
    }
}

void recording_writer_add_event(struct recording_writer *recording_writer, struct event event)
{
    for (struct event part; !recording_writer->trace_has_ended &&
                            sampling_next(recording_writer->level, &event, &part);) {
        weigh(recording_writer, &part);
        if (recording_writer->bytes > MOST_TRACE_BYTES ||
            recording_writer->kept_at_level[recording_writer->level] > MOST_TOUCHES) {
            struct cursor cursor = begin_block(recording_writer);
            put_number(&cursor, part.millisecond);
            write_block(recording_writer, BLOCK_TRACE_ENDS, recording_writer->other_bytes,
                        cursor.at);
            recording_writer->trace_has_ended = true;
            return;
        }
        put_part(recording_writer, &part);
        if (recording_writer->kept_at_level[recording_writer->level] > TOUCHES_PER_LEVEL &&
            recording_writer->level < recording_writer->deepest_level) {
            end_events(recording_writer);
            recording_writer->level++;
        }
    }
}

void recording_writer_add_sample(struct recording_writer *recording_writer,
                                 const struct sample *sample)
{
    if (recording_writer->sample_count == MOST_SAMPLES)
        return;
    recording_writer->sample_count++;
    struct cursor cursor = begin_block(recording_writer);
    put_numbers(&cursor, sample, SAMPLE_NUMBERS);
    put_numbers(&cursor, sample->tier_bytes, TIERS);
    put_numbers(&cursor, sample->peak_tier_bytes, TIERS);
    write_block(recording_writer, BLOCK_SAMPLE, recording_writer->other_bytes, cursor.at);
}

void recording_writer_add_latencies(struct recording_writer *recording_writer,
                                    const struct latency_bucket *buckets, size_t count)
{
    struct cursor cursor = begin_block(recording_writer);
    for (size_t i = 0; i < min_u64(count, MOST_LATENCY_BUCKETS); i++) {
        put_number(&cursor, buckets[i].time);
        put_number(&cursor, buckets[i].faults);
    }
    write_block(recording_writer, BLOCK_LATENCIES, recording_writer->other_bytes, cursor.at);
}

void recording_writer_add_end(struct recording_writer *recording_writer)
{
    write_block(recording_writer, BLOCK_END, recording_writer->other_bytes,
                begin_block(recording_writer).at);
    flock(fileno(recording_writer->file), LOCK_UN);
}

int recording_writer_flush(struct recording_writer *recording_writer)
{
    return ferror(recording_writer->file) || fflush(recording_writer->file) != 0
               ? -(errno ? errno : EIO)
               : 0;
}
