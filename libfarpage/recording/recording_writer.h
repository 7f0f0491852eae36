#pragma once

#include "recording/recording.h"

/* Writes a recording, and keeps it within RECORDING_MOST_BYTES. One thread at a time may use it. */
struct scribe;

/* Replaces an earlier recording and nothing else. -EBUSY: its scribe has yet to add an end. */
int scribe_open(const char *path, const struct recorded_job *job, struct scribe **scribe,
                struct error *error);
void scribe_close(struct scribe *scribe);

/* These collect, until the file is full. Events may have any number of pages. */
void scribe_add_event(struct scribe *scribe, struct event event);
void scribe_add_sample(struct scribe *scribe, const struct sample *sample);
void scribe_add_latencies(struct scribe *scribe, const struct latency_bucket *buckets,
                          size_t count);

/* Marks the recording whole, until more is added. */
void scribe_add_end(struct scribe *scribe);

/* Writes what has been collected. After a failure nothing more is written. */
int scribe_flush(struct scribe *scribe);
