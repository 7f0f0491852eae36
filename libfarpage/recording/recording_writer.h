#pragma once

#include "recording/recording.h"

/* Writes a recording, and keeps it within RECORDING_MOST_BYTES. One thread at a time may use it. */
struct recording_writer;

/* Replaces an earlier recording and nothing else. -EBUSY: its writer has yet to add an end. */
int recording_writer_open(const char *path, const struct recorded_job *job,
                          struct recording_writer **writer, struct error *error);
void recording_writer_close(struct recording_writer *writer);

/* These collect, until the file is full. Events may have any number of pages. */
void recording_writer_add_event(struct recording_writer *writer, struct event event);
void recording_writer_add_sample(struct recording_writer *writer, const struct sample *sample);
void recording_writer_add_latencies(struct recording_writer *writer,
                                    const struct latency_bucket *buckets, size_t count);

/* Marks the recording whole, until more is added. */
void recording_writer_add_end(struct recording_writer *writer);

/* Writes what has been collected. After a failure nothing more is written. */
int recording_writer_flush(struct recording_writer *writer);
