#include "objects/heap/object_writer.h"

#include "objects/heap/heap.h"

static int note_outcome(struct object_writer *object_writer, int status)
{
    object_writer->is_final = status < 0 && status != -ENOSPC;
    if (status < 0)
        object_writer->failure = status;
    return status;
}

/* Only the store's second refusal means that it is full. */
int object_writer_put(struct object_writer *object_writer, const uint8_t *page, bool verbatim,
                      slot_id previous, slot_id *slot)
{
    if (object_writer->failure)
        return object_writer->failure;
    int status = -EAGAIN;
    for (int refusals = 0; status == -EAGAIN || (status == -ENOSPC && ++refusals < 2);)
        status =
            verbatim
                ? writer_put_verbatim(object_writer->writer, page, slot, &object_writer->error)
                : writer_put(object_writer->writer, page, previous, slot, &object_writer->error);
    return note_outcome(object_writer, status);
}

bool object_writer_maintain(struct object_writer *object_writer)
{
    struct error error;
    int status = object_writer->is_final ? 0 : writer_maintain(object_writer->writer, &error);
    if (status < 0) {
        object_writer->error = error;
        note_outcome(object_writer, status);
    }
    return status > 0;
}

void object_writer_try_again(struct object_writer *object_writer)
{
    if (!object_writer->is_final)
        object_writer->failure = 0;
}

void object_writer_note_freed(struct object_writer *object_writer, uint64_t bytes)
{
    object_writer->freed_bytes += bytes;
    heap_budget_give(&object_writer->heap->budget, bytes);
}
