#include "objects/heap/object_writer.h"

#include "objects/heap/heap.h"

int shipper_fail(struct shipper *shipper, int code)
{
    return shipper->failure = code;
}

static int note_outcome(struct shipper *shipper, int status)
{
    shipper->is_final = status < 0 && status != -ENOSPC;
    return status < 0 ? shipper_fail(shipper, status) : status;
}

/* Only the store's second refusal means that it is full. */
static int put(struct shipper *shipper, const uint8_t *page, bool verbatim, slot_id previous,
               slot_id *slot)
{
    if (shipper->failure)
        return shipper->failure;
    int status = -EAGAIN;
    for (int refusals = 0; status == -EAGAIN || (status == -ENOSPC && ++refusals < 2);)
        status = verbatim ? writer_put_verbatim(shipper->writer, page, slot, &shipper->error)
                          : writer_put(shipper->writer, page, previous, slot, &shipper->error);
    return note_outcome(shipper, status);
}

int shipper_put(struct shipper *shipper, const uint8_t *page, slot_id previous, slot_id *slot)
{
    return put(shipper, page, false, previous, slot);
}

int shipper_put_verbatim(struct shipper *shipper, const uint8_t *page, slot_id *slot)
{
    return put(shipper, page, true, NO_SLOT, slot);
}

bool shipper_tend(struct shipper *shipper)
{
    struct error error;
    int status = shipper->is_final ? 0 : writer_tend(shipper->writer, &error);
    if (status < 0) {
        shipper->error = error;
        note_outcome(shipper, status);
    }
    return status > 0;
}

void shipper_try_again(struct shipper *shipper)
{
    if (!shipper->is_final)
        shipper->failure = 0;
}

void shipper_note_freed(struct shipper *shipper, uint64_t bytes)
{
    shipper->freed_bytes += bytes;
    allowance_give(&shipper->heap->allowance, bytes);
}
