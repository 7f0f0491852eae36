#include "recording/format.h"

#include "base/printable.h"

#include <isa-l/crc.h>
#include <string.h>

/* An event's first byte. */
enum {
    KIND_MASK = 7,
    FOUND_SHIFT = 3,
    FOUND_MASK = 3,
    HAS_PROCESS = 1 << 5,
    HAS_TIME = 1 << 6,
    HAS_COUNT = 1 << 7,
};

struct block_head block_head_for(enum block_kind kind, const uint8_t *contents, size_t length)
{
    uint32_t word = (uint32_t)kind << BLOCK_LENGTH_BITS | (uint32_t)length;
    return (struct block_head){word, ~word, crc32_gzip_refl(0, contents, length)};
}

void put_number(struct cursor *cursor, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *cursor->at++ = (uint8_t)(number | 0x80);
    *cursor->at++ = (uint8_t)number;
}

uint64_t take_number(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->broken = true;
    return 0;
}

/* The lowest bit is the sign, so that small steps back are short too. */
static void put_step(struct cursor *cursor, uint64_t from, uint64_t to)
{
    put_number(cursor, (to - from) << 1 ^ -((to - from) >> 63));
}

static uint64_t take_step(struct cursor *cursor, uint64_t from)
{
    uint64_t number = take_number(cursor);
    return from + (number >> 1 ^ -(number & 1));
}

void put_numbers(struct cursor *cursor, const void *numbers, size_t count)
{
    put_number(cursor, count);
    for (size_t i = 0; i < count; i++)
        put_number(cursor, ((const uint64_t *)numbers)[i]);
}

void take_numbers(struct cursor *cursor, void *numbers, size_t least, size_t count)
{
    uint64_t present = take_number(cursor);
    cursor->broken |= present < least;
    for (uint64_t i = 0; i < present && !cursor->broken; i++) {
        uint64_t number = take_number(cursor);
        if (i < count)
            ((uint64_t *)numbers)[i] = number;
    }
}

void put_text(struct cursor *cursor, const char *text)
{
    cursor->at = (uint8_t *)stpcpy((char *)cursor->at, text) + 1;
}

void take_text(struct cursor *cursor, char text[RECORDED_TEXT_BYTES])
{
    uint8_t *last = memchr(cursor->at, '\0', (size_t)(cursor->end - cursor->at));
    cursor->broken |= !last;
    if (!last)
        return;
    printable_copy(text, RECORDED_TEXT_BYTES, (const char *)cursor->at);
    cursor->at = last + 1;
}

static bool has_other(const struct event *event)
{
    return event->kind >= EVENT_MOVE || event->found == FOUND_FAR;
}

void put_event(struct cursor *cursor, const struct event *before, const struct event *event)
{
    bool has_process = event->process != before->process;
    bool has_time = event->tick != before->tick || event->millisecond != before->millisecond;
    bool has_count = event->count != 1;
    *cursor->at++ =
        (uint8_t)(event->kind | event->found << FOUND_SHIFT | has_process * HAS_PROCESS |
                  has_time * HAS_TIME | has_count * HAS_COUNT);
    put_step(cursor, before->page, event->page);
    if (has_process)
        put_number(cursor, event->process);
    if (has_time) {
        put_step(cursor, before->tick, event->tick);
        put_step(cursor, before->millisecond, event->millisecond);
    }
    if (has_count) {
        put_number(cursor, event->count);
        put_step(cursor, 0, (uint64_t)event->stride);
    }
    if (has_other(event))
        put_number(cursor, event->other);
}

static bool is_sound(const struct event *event)
{
    if (event->kind >= EVENT_KINDS || event->process == 0 || event->count == 0 ||
        event->count > PAGE_NUMBERS || event->page >= PAGE_NUMBERS ||
        event_page(event, event->count - 1) >= PAGE_NUMBERS)
        return false;
    if (event->kind == EVENT_MOVE && event->other > PAGE_NUMBERS - event->count)
        return false;
    return event_weight(event) <= MOST_PAGES_IN_EVENT &&
           (event->kind == EVENT_TOUCH || event->stride == 1);
}

struct event take_event(struct cursor *cursor, const struct event *before)
{
    uint8_t first = *cursor->at++;
    struct event event = {
        .page = take_step(cursor, before->page),
        .count = 1,
        .process = before->process,
        .millisecond = before->millisecond,
        .tick = before->tick,
        .stride = 1,
        .kind = first & KIND_MASK,
        .found = first >> FOUND_SHIFT & FOUND_MASK,
    };
    if (first & HAS_PROCESS)
        event.process = (uint32_t)take_number(cursor);
    if (first & HAS_TIME) {
        event.tick = (uint32_t)take_step(cursor, before->tick);
        event.millisecond = (uint32_t)take_step(cursor, before->millisecond);
    }
    if (first & HAS_COUNT) {
        event.count = take_number(cursor);
        uint64_t stride = take_step(cursor, 0);
        cursor->broken |= stride + LONGEST_EVENT_STRIDE > UINT64_C(2) * LONGEST_EVENT_STRIDE;
        event.stride = (int16_t)stride;
    }
    if (has_other(&event))
        event.other = take_number(cursor);
    cursor->broken |= !is_sound(&event);
    return event;
}
