/* What lies in memory that another machine writes: pages, RDMA calls, and jobs' names. */
#include "input.h"

#include "net/wire/call_slot.h"
#include "ops/exposition.h"
#include "store/encode/codec.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static struct codec codecs[2];

void fuzz_prepare(void)
{
    static const struct page_keys keys = {"thirty-two bytes for the digest",
                                          "and as many for the cipher"};
    static struct settings settings = {.compress = COMPRESS_ON};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        settings.encrypt = i == 1;
        int status = codec_init(&codecs[i], &keys, &settings, &error);
        assert(status == 0);
    }
}

/* Returns whether that changed anything. */
static bool damage(uint8_t *bytes, size_t size, struct input *input)
{
    uint16_t offset;
    input_take(input, &offset, sizeof offset);
    bool is_changed = false;
    for (size_t at = offset % size; at < size && input->size > 0; at++) {
        uint8_t mask = input_byte(input);
        bytes[at] ^= mask;
        is_changed |= mask != 0;
    }
    return is_changed;
}

/* A page comes back as it was or not at all. Its length, tag and nonce never leave the pager. */
static void try_page(struct codec *codec, struct input input)
{
    uint8_t page[PAGE_BYTES];
    uint8_t again[PAGE_BYTES];
    struct input content = input_chunk(&input);
    input_take(&content, page, sizeof page);
    struct draft draft = {.page = page};
    codec_pack(codec, &draft);
    uint8_t *stored = malloc(draft.length);
    struct page_auth page_auth = {codec_encode(codec, &draft, 1, stored), 1, false};

    bool is_changed = damage(stored, draft.length, &input);
    if (codec_decode(codec, stored, draft.length, page_auth, again))
        assert(memcmp(again, page, sizeof page) == 0 && !(is_changed && codec->cipher));
    else
        assert(is_changed);
    free(stored);
}

static void try_any_slot(struct input input)
{
    static uint8_t slot[CALL_SLOT_BYTES];
    static uint8_t copy[CALL_SLOT_BYTES];
    struct call_header header;
    struct call_doorbell arrived;
    struct call_doorbell doorbell;
    if (call_slot_examine(input.bytes, input.size, CALL_REPLY, 1, &header) != CALL_ABSENT)
        assert(header.length <= MAX_CALL_BYTES);
    size_t count = input.size;
    input_take(&input, slot, sizeof slot);
    if (call_slot_take_request(slot, 1, copy, &header))
        assert(header.length <= MAX_CALL_BYTES);
    memcpy(&arrived, slot, sizeof arrived);
    if (call_doorbell_take(&arrived, count, &doorbell))
        assert(count == sizeof doorbell && doorbell.slot < CALLS_IN_FLIGHT);
}

/* Damage to at most eight bytes in a row is sure to change a 64-bit CRC. */
static void try_sealed_slot(struct input input)
{
    static _Alignas(uint64_t) uint8_t slot[CALL_SLOT_BYTES];
    static uint8_t copy[CALL_SLOT_BYTES];
    struct input body = input_chunk(&input);
    body = input_part(&body, MAX_CALL_BYTES);
    struct call_header header = {
        .sequence = 1, .kind = CALL_REQUEST, .length = (uint32_t)body.size};
    call_slot_set_checksum(&header, body.bytes);
    call_slot_put(slot, &header, body.bytes);
    input = input_part(&input, sizeof(uint16_t) + sizeof header.checksum);
    bool is_changed = damage(slot, call_frame_bytes(&header), &input);
    assert(call_slot_take_request(slot, 1, copy, &header) == !is_changed);
    assert(is_changed || memcmp(copy + sizeof header, body.bytes, body.size) == 0);
}

/* Jansson is the judge of UTF-8. */
static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    bool is_valid = string != NULL;
    json_decref(string);
    return is_valid;
}

/* Reads a label's value as Prometheus does, and returns what follows it. */
static const char *unescape(const char *at, char *value)
{
    for (; *at != '"'; at++) {
        assert(*at && *at != '\n');
        bool is_escaped = *at == '\\';
        at += is_escaped;
        assert(!is_escaped || *at == 'n' || *at == '"' || *at == '\\');
        *value++ = (char)(is_escaped && *at == 'n' ? '\n' : *at);
    }
    *value = '\0';
    return at + 1;
}

static void try_job_name(struct input input)
{
    static const char series[] = "\nfarpage_memserver_job_held_bytes{name=\"";
    static const char after[] = ",client=\"host:1\"} 0\n";
    struct wire_job job = {.name = "host:1"};
    input_take(&input, job.title, sizeof job.title);
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    int status = exposition_write(
        &(struct metrics_snapshot){.server_usage.jobs = 1, .jobs = &job, .counters = &counters},
        out);
    fclose(out);
    assert(status == 0 && strlen(text) == length && is_utf8(text));

    char seen[4 * sizeof job.title];
    char *title = strndup(job.title, sizeof job.title);
    const char *rest = unescape(strstr(text, series) + strlen(series), seen);
    assert(strncmp(rest, after, strlen(after)) == 0);
    assert(is_utf8(title) == (strcmp(seen, title) == 0));
    free(title);
    free(text);
}

void fuzz(struct input input)
{
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        try_page(&codecs[i], input);
    try_any_slot(input);
    try_sealed_slot(input);
    try_job_name(input);
}
