#include "net/wire/call_slot.h"

#include "../../base/seeded.h"
#include "base/units.h"

#include <criterion/criterion.h>
#include <string.h>

struct image {
    _Alignas(uint64_t) uint8_t bytes[CALL_SLOT_BYTES];
};

static struct seeded seeded = {{6, 1, 6}};

static struct call_header put_random(struct image *slot, enum call_kind kind, uint64_t sequence)
{
    static const uint32_t bounds[] = {1, 9, 9, 300, 300, 300, 300, MAX_CALL_BYTES + 1};
    uint8_t body[MAX_CALL_BYTES];
    struct call_header header = {
        .sequence = sequence,
        .kind = kind,
        .code = (uint32_t)seeded_below(&seeded, 3),
        .length = (uint32_t)seeded_below(&seeded, SEEDED_PICK(&seeded, bounds)),
    };
    /* Old and new bytes are mostly alike, which makes a tear hard to see. */
    memset(body, 0, header.length);
    for (int i = 0; i < 4 && header.length > 0; i++)
        body[seeded_below(&seeded, header.length)] = (uint8_t)seeded_below(&seeded, 256);
    call_slot_set_checksum(&header, body);
    call_slot_put(slot->bytes, &header, body);
    return header;
}

static enum call_finding examine(const struct image *slot, size_t count, uint64_t sequence)
{
    struct call_header header;
    return call_slot_examine(slot->bytes, count, CALL_REPLY, sequence, &header);
}

Test(call_slot, any_mix_of_old_and_new_bytes_is_rejected_or_whole)
{
    static const size_t grains[] = {1, 8, 64, 1024};
    static struct image old, new, seen;
    size_t torn = 0;
    for (uint64_t sequence = 1; sequence <= PROPERTY_ROUNDS; sequence++) {
        put_random(&new, CALL_REQUEST, sequence);
        old = new;
        struct call_header reply = put_random(&new, CALL_REPLY, sequence);
        size_t length = call_frame_bytes(&reply);
        seen = new;
        size_t grain = SEEDED_PICK(&seeded, grains);
        for (uint64_t tears = 1 + seeded_below(&seeded, 8); tears > 0; tears--) {
            size_t at = seeded_below(&seeded, length) / grain * grain;
            memcpy(seen.bytes + at, old.bytes + at, min_u64(grain, length - at));
        }
        bool is_whole = memcmp(seen.bytes, new.bytes, length) == 0;
        cr_assert_eq(examine(&seen, CALL_SLOT_BYTES, sequence),
                     is_whole ? CALL_WHOLE : CALL_ABSENT);
        torn += !is_whole;
    }
    cr_assert(torn > PROPERTY_ROUNDS / 4 && torn < PROPERTY_ROUNDS);
}

Test(call_slot, any_flipped_bit_is_noticed)
{
    static struct image slot;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct call_header header = put_random(&slot, CALL_REPLY, 1);
        slot.bytes[seeded_below(&seeded, call_frame_bytes(&header))] ^= 1
                                                                        << seeded_below(&seeded, 8);
        cr_assert_eq(examine(&slot, CALL_SLOT_BYTES, 1), CALL_ABSENT);
    }
}

Test(call_slot, a_blank_slot_a_request_and_an_earlier_reply_are_no_reply)
{
    static struct image slot;
    cr_assert_eq(examine(&slot, CALL_SLOT_BYTES, 0), CALL_ABSENT);
    for (uint64_t sequence = 1; sequence < 100; sequence++) {
        cr_assert_eq(examine(&slot, CALL_SLOT_BYTES, sequence), CALL_ABSENT);
        put_random(&slot, CALL_REQUEST, sequence);
        cr_assert_eq(examine(&slot, CALL_SLOT_BYTES, sequence), CALL_ABSENT);
        put_random(&slot, CALL_REPLY, sequence);
        cr_assert_eq(examine(&slot, CALL_SLOT_BYTES, sequence), CALL_WHOLE);
    }
}

Test(call_slot, the_start_of_a_frame_tells_how_long_it_is)
{
    static struct image slot;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct call_header put = put_random(&slot, CALL_REPLY, 1);
        struct call_header found = {0};
        size_t count = seeded_below(&seeded, call_frame_bytes(&put));
        enum call_finding finding = call_slot_examine(slot.bytes, count, CALL_REPLY, 1, &found);
        cr_assert_eq(finding, count < sizeof put ? CALL_ABSENT : CALL_PARTIAL);
        cr_assert(finding == CALL_ABSENT || found.length == put.length);
    }
}

Test(call_slot, a_request_is_taken_only_if_it_is_whole_and_the_one_rung_for)
{
    static struct image slot, copy;
    for (uint64_t sequence = 1; sequence < 100; sequence++) {
        struct call_header put = put_random(&slot, CALL_REQUEST, sequence);
        struct call_header taken;
        cr_assert_not(call_slot_take_request(slot.bytes, sequence + 1, copy.bytes, &taken));
        cr_assert(call_slot_take_request(slot.bytes, sequence, copy.bytes, &taken));
        cr_assert_eq(memcmp(&taken, &put, sizeof put), 0);
        cr_assert_eq(memcmp(copy.bytes, slot.bytes, call_frame_bytes(&put)), 0);
        put_random(&slot, CALL_REPLY, sequence);
        cr_assert_not(call_slot_take_request(slot.bytes, sequence, copy.bytes, &taken));
    }
}

Test(call_slot, a_length_past_the_limit_is_refused_even_with_its_checksum)
{
    static struct image slot, copy, body;
    struct call_header header = {.sequence = 1, .kind = CALL_REQUEST, .length = MAX_CALL_BYTES + 1};
    call_slot_set_checksum(&header, body.bytes);
    call_slot_put(slot.bytes, &header, body.bytes);
    cr_assert_eq(call_slot_examine(slot.bytes, CALL_SLOT_BYTES, CALL_REQUEST, 1, &header),
                 CALL_ABSENT);
    header.length = UINT32_MAX;
    memcpy(slot.bytes, &header, sizeof header);
    cr_assert_not(call_slot_take_request(slot.bytes, 1, copy.bytes, &header));
}

Test(call_slot, a_doorbell_needs_its_length_a_slot_and_a_kind)
{
    struct call_doorbell doorbell = {1, CALLS_IN_FLIGHT - 1, DOORBELL_SEND_AFTER_ALL};
    struct call_doorbell taken;
    cr_assert(call_doorbell_take(&doorbell, sizeof doorbell, &taken));
    cr_assert_eq(memcmp(&taken, &doorbell, sizeof doorbell), 0);
    cr_assert_not(call_doorbell_take(&doorbell, sizeof doorbell - 1, &taken));
    const struct call_doorbell bad[] = {
        {1, CALLS_IN_FLIGHT, DOORBELL_LEAVE_REPLY}, {1, 0, 0}, {1, 0, DOORBELL_SEND_AFTER_ALL + 1}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_not(call_doorbell_take(&bad[i], sizeof doorbell, &taken));
}
