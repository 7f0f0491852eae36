/* A recording's blocks, given the right checksums, and a replay of whatever they hold. */
#include "input.h"

#include "base/printable.h"
#include "recording/format.h"
#include "replay/forecast.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_REPLAYED_TOUCHES = 20000
};

static void try_bytes(uint8_t *bytes, size_t size)
{
    struct recording recording;
    struct error error;
    if (recording_parse(bytes, size, &recording, &error) < 0)
        return;
    char copy[RECORDED_TEXT_BYTES];
    const char *spill_dir = recording.job.spill_dir;
    assert(strcmp(printable_copy(copy, sizeof copy, spill_dir), spill_dir) == 0);
    uint64_t touches = 0;
    for (size_t i = 0; i < recording.event_count; i++)
        touches += event_weight(&recording.events[i]);
    if (touches <= MOST_REPLAYED_TOUCHES) {
        struct curve curve;
        forecast_curve(&recording, &curve);
        for (size_t i = 0; i < curve.count; i++)
            assert(isfinite(curve.points[i].slowdown) && curve.points[i].slowdown >= 1);
    }
    recording_free(&recording);
}

void fuzz(struct input input)
{
    char *bytes;
    size_t size;
    FILE *file = open_memstream(&bytes, &size);
    fprintf(file, RECORDING_MAGIC "%d\n", RECORDING_VERSION);
    while (input.size > 0) {
        uint8_t kind = input_byte(&input);
        struct input contents = input_chunk(&input);
        struct block_head head = block_head_for(kind, contents.bytes, contents.size);
        fwrite(&head, sizeof head, 1, file);
        fwrite(contents.bytes, 1, contents.size, file);
    }
    fclose(file);
    try_bytes((uint8_t *)bytes, size);
    free(bytes);
}
