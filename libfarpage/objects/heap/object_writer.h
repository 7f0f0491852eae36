#pragma once

#include "objects/heap/fetch_context.h"
#include "store/write/writer.h"

/* Stores the evacuator's objects. After a failure it writes nothing until told to try again. */
struct object_writer {
    struct farpage_heap *heap;
    struct writer *writer;
    struct fetch_context *fetcher;
    uint64_t serial;      /* Of the latest page that had records sealed for it. */
    uint64_t freed_bytes; /* Of local memory, ever. */
    int failure;          /* Its message is in `error`. */
    bool is_final;
    struct error error;
};

/* As writer_put(), or as writer_put_verbatim(), which has no use for `previous`. */
int object_writer_put(struct object_writer *object_writer, const uint8_t *page, bool verbatim,
                      slot_id previous, slot_id *slot);

/* As writer_maintain(), but true or false. */
bool object_writer_maintain(struct object_writer *object_writer);
void object_writer_try_again(struct object_writer *object_writer);

void object_writer_note_freed(struct object_writer *object_writer, uint64_t bytes);
