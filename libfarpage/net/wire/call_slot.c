#include "net/wire/call_slot.h"

#include "base/units.h"

#include <isa-l/crc64.h>
#include <stdatomic.h>
#include <string.h>

static uint64_t checksum_of(const struct call_header *header, const void *body)
{
    const size_t skipped = sizeof header->checksum;
    uint64_t sum = crc64_ecma_refl(0, (const uint8_t *)header + skipped, sizeof *header - skipped);
    return crc64_ecma_refl(sum, body, header->length);
}

void call_slot_set_checksum(struct call_header *header, const void *body)
{
    header->checksum = checksum_of(header, body);
}

/*
 * A client that sees its reply writes the next request at once. A late store, even of a byte that
 * was right already, would land in that request. So the checksum goes last, in one store.
 */
void call_slot_put(uint8_t *slot, const struct call_header *header, const void *body)
{
    const size_t skipped = sizeof header->checksum;
    if (header->length > 0)
        memcpy(slot + sizeof *header, body, header->length);
    memcpy(slot + skipped, (const uint8_t *)header + skipped, sizeof *header - skipped);
    /* Its partner is the device that serves the client's READ. */
    atomic_store_explicit((_Atomic uint64_t *)slot, header->checksum, memory_order_release);
}

enum call_finding call_slot_examine(const uint8_t *slot, size_t count, enum call_kind kind,
                                    uint64_t sequence, struct call_header *header)
{
    if (count < sizeof *header)
        return CALL_ABSENT;
    memcpy(header, slot, sizeof *header);
    if (header->kind != kind || header->sequence != sequence || header->length > MAX_CALL_BYTES)
        return CALL_ABSENT;
    if (count < call_frame_bytes(header))
        return CALL_PARTIAL;
    return header->checksum == checksum_of(header, slot + sizeof *header) ? CALL_WHOLE
                                                                          : CALL_ABSENT;
}

/* The barrier keeps the compiler from reading the original again in place of the copy. */
static void snapshot(void *copy, const void *shared, size_t count)
{
    memcpy(copy, shared, count);
    atomic_signal_fence(memory_order_seq_cst);
}

bool call_slot_take_request(const uint8_t *slot, uint64_t sequence, uint8_t copy[CALL_SLOT_BYTES],
                            struct call_header *header)
{
    snapshot(copy, slot, sizeof *header);
    memcpy(header, copy, sizeof *header);
    size_t length = min_u64(header->length, MAX_CALL_BYTES);
    snapshot(copy + sizeof *header, slot + sizeof *header, length);
    return call_slot_examine(copy, sizeof *header + length, CALL_REQUEST, sequence, header) ==
           CALL_WHOLE;
}

bool call_doorbell_take(const struct call_doorbell *arrived, size_t count,
                        struct call_doorbell *doorbell)
{
    if (count != sizeof *doorbell)
        return false;
    snapshot(doorbell, arrived, sizeof *doorbell);
    return doorbell->slot < CALLS_IN_FLIGHT && doorbell->kind >= DOORBELL_LEAVE_REPLY &&
           doorbell->kind <= DOORBELL_SEND_AFTER_ALL;
}
