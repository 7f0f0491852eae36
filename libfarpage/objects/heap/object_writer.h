#pragma once

#include "objects/heap/fetch_context.h"
#include "store/write/writer.h"

/* The evacuator's way out. After a failure it writes nothing more, until it is told to try again.
 */
struct shipper {
    struct farpage_heap *heap;
    struct writer *writer;
    struct courier *courier;
    uint64_t serial;      /* Of the latest page that had records sealed for it. */
    uint64_t freed_bytes; /* Of local memory, ever. */
    int failure;
    bool is_final;
    struct error error;
};

int shipper_put(struct shipper *shipper, const uint8_t *page, slot_id previous, slot_id *slot);
int shipper_put_verbatim(struct shipper *shipper, const uint8_t *page, slot_id *slot);

/* Records a failure, whose message is in `error` already, and returns it. */
int shipper_fail(struct shipper *shipper, int code);

/* As writer_tend(), but true or false. */
bool shipper_tend(struct shipper *shipper);
void shipper_try_again(struct shipper *shipper);

void shipper_note_freed(struct shipper *shipper, uint64_t bytes);
