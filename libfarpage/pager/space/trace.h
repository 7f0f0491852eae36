#pragma once

#include "pager/space/space.h"
#include "recording/recording.h"

/*
 * What the pager sees of the program's use of memory, on its way to a recording. Any thread adds
 * to it without waiting or allocating, and one takes from it. A pager that is not being recorded
 * has none, and then adding does nothing.
 */
struct trace;

/* The most that wait to be taken. Further ones are counted as lost. */
enum {
    RING_EVENTS = 1 << 15
};

struct trace *trace_create(void); /* For free(). */

/* A fault's page, or NULL, as it was found. Taken before the fault is served, which changes it. */
struct event trace_describe_fault(const struct space *space, uint64_t address,
                                  const struct page *page, bool in_stream);
void trace_add(const struct space *space, struct event event);

/* The pages that a stream has passed without a fault. Call it once it has been served. */
void trace_add_stream(const struct space *space, struct stream *stream, struct event touch);

/* `other` is as in struct event. */
void trace_add_range(const struct space *space, enum event_kind kind, struct range range,
                     uint64_t other);

/* For the reclaimer alone. Now and then it times LZ4 on the page, and keeps nothing of it. */
void trace_try_page(struct trace *trace, const uint8_t *page);

bool trace_take(struct trace *trace, struct event *event);

/* Fills in the results of those trials, and the count of lost events. */
void trace_count(const struct trace *trace, struct sample *sample);
