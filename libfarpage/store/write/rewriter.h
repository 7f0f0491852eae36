#pragma once

#include "store/read/reader.h"
#include "store/write/appender.h"

/*
 * Empties a stripe by appending its pages afresh. That is all there is to compaction, repair and
 * draining. It reads as a fault would, so it gets around whatever a fault can.
 */

/* Opens the reader that the other two take. */
int rewriter_open(struct store *store, struct reader **reader, struct error *error);

/* Reaps the reads that lost a race, each of which keeps a stripe alive until then. */
int rewriter_maintain(struct reader *reader, struct error *error);

/*
 * Takes over a pin on `victim`, and adds to `*moved`. It fails as appender_make_room() does, and
 * with -EBUSY if the victim's servers go away meanwhile.
 */
int rewriter_empty(struct reader *reader, uint32_t victim, struct appender *to, uint32_t spare,
                   _Atomic uint64_t *moved, struct error *error);
