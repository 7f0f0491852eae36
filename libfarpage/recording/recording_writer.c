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

static void write_block(struct recording_writer *writer, enum block_kind kind,
                        const uint8_t *contents, const uint8_t *end)
{
    size_t length = (size_t)(end - contents);
    struct block_head head = block_head_for(kind, contents, length);
    writer->bytes += sizeof head + length;
    if (writer->bytes > RECORDING_MOST_BYTES || ferror(writer->file))
        return;
    fwrite(&head, sizeof head, 1, writer->file);
    fwrite(contents, 1, length, writer->file);
}

static void end_events(struct recording_writer *writer)
{
    if (writer->events.at)
        write_block(writer, BLOCK_EVENTS, writer->event_bytes, writer->events.at);
    writer->events.at = NULL;
}

static struct cursor begin_block(struct recording_writer *writer)
{
    end_events(writer);
    return (struct cursor){.at = writer->other_bytes};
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

static void write_start(struct recording_writer *writer, const struct recorded_job *job)
{
    writer->bytes = (uint64_t)fprintf(writer->file, RECORDING_MAGIC "%d\n", RECORDING_VERSION);
    struct cursor cursor = begin_block(writer);
    put_text(&cursor, job->command);
    put_text(&cursor, job->servers);
    put_numbers(&cursor, &job->started_at, JOB_NUMBERS);
    put_text(&cursor, job->spill_dir);
    write_block(writer, BLOCK_JOB, writer->other_bytes, cursor.at);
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
    struct recording_writer *writer = status == 0 ? calloc(1, sizeof *writer) : NULL;
    if (writer && (writer->file = fopen(path, "we"))) {
        flock(fileno(writer->file), LOCK_EX | LOCK_NB);
        setvbuf(writer->file, writer->file_buffer, _IOFBF, sizeof writer->file_buffer);
        while (writer->deepest_level < DEEPEST_LEVEL &&
               job->budget_pages >> (writer->deepest_level + 1) >= FEWEST_REPLAYED_PAGES)
            writer->deepest_level++;
        write_start(writer, job);
        if (recording_writer_flush(writer) == 0) {
            *opened = writer;
            return 0;
        }
    }
    status = status < 0 ? status : -errno;
    if (writer)
        recording_writer_close(writer);
    return error_set(error, status, "cannot write there (%s); name another file",
                     strerror(-status));
}

void recording_writer_close(struct recording_writer *writer)
{
    if (writer->file)
        fclose(writer->file);
    free(writer);
}

static void put_part(struct recording_writer *writer, const struct event *part)
{
    if (!writer->events.at) {
        writer->events.at = writer->event_bytes;
        writer->before = (struct event){0};
        put_number(&writer->events, writer->level);
    }
    put_event(&writer->events, &writer->before, part);
    writer->before = *part;
    if (writer->events.at > writer->event_bytes + MOST_BLOCK_BYTES - MOST_EVENT_BYTES)
        end_events(writer);
}

static void weigh(struct recording_writer *writer, const struct event *event)
{
    for (unsigned level = writer->level; level <= writer->deepest_level; level++) {
        uint64_t before = writer->kept_at_level[level];
        for (struct event rest = *event, part; sampling_next(level, &rest, &part);)
            writer->kept_at_level[level] += event_weight(&part);
        if (writer->kept_at_level[level] == before)
            return;
    }
}

void recording_writer_add_event(struct recording_writer *writer, struct event event)
{
    for (struct event part;
         !writer->trace_has_ended && sampling_next(writer->level, &event, &part);) {
        weigh(writer, &part);
        if (writer->bytes > MOST_TRACE_BYTES ||
            writer->kept_at_level[writer->level] > MOST_TOUCHES) {
            struct cursor cursor = begin_block(writer);
            put_number(&cursor, part.millisecond);
            write_block(writer, BLOCK_TRACE_ENDS, writer->other_bytes, cursor.at);
            writer->trace_has_ended = true;
            return;
        }
        put_part(writer, &part);
        if (writer->kept_at_level[writer->level] > TOUCHES_PER_LEVEL &&
            writer->level < writer->deepest_level) {
            end_events(writer);
            writer->level++;
        }
    }
}

void recording_writer_add_sample(struct recording_writer *writer, const struct sample *sample)
{
    if (writer->sample_count == MOST_SAMPLES)
        return;
    writer->sample_count++;
    struct cursor cursor = begin_block(writer);
    put_numbers(&cursor, sample, SAMPLE_NUMBERS);
    put_numbers(&cursor, sample->tier_bytes, TIERS);
    put_numbers(&cursor, sample->peak_tier_bytes, TIERS);
    write_block(writer, BLOCK_SAMPLE, writer->other_bytes, cursor.at);
}

void recording_writer_add_latencies(struct recording_writer *writer,
                                    const struct latency_bucket *buckets, size_t count)
{
    struct cursor cursor = begin_block(writer);
    for (size_t i = 0; i < min_u64(count, MOST_LATENCY_BUCKETS); i++) {
        put_number(&cursor, buckets[i].time);
        put_number(&cursor, buckets[i].faults);
    }
    write_block(writer, BLOCK_LATENCIES, writer->other_bytes, cursor.at);
}

void recording_writer_add_end(struct recording_writer *writer)
{
    write_block(writer, BLOCK_END, writer->other_bytes, begin_block(writer).at);
    flock(fileno(writer->file), LOCK_UN);
}

int recording_writer_flush(struct recording_writer *writer)
{
    return ferror(writer->file) || fflush(writer->file) != 0 ? -(errno ? errno : EIO) : 0;
}
