#pragma once

#include "net/session/channel.h"
#include "store/disk/file.h"

/*
 * What a channel is to a server: one thread's transfers to and from the disk file. Each block is
 * encrypted with AES-XTS on its way. That hides it, and the pages' own tags catch any change.
 *
 * A transfer's place in the file is `slab.remote_address` plus `offset`. A write begins on a block,
 * and its buffer is readable to the end of its last one. Transfers finish in any order.
 */
struct disk_queue;

/* One that `roams` may pass from thread to thread. */
int disk_queue_open(struct disk_file *file, bool roams, struct disk_queue **queue,
                    struct error *error);

/* Waits for the transfers that are in flight. */
void disk_queue_close(struct disk_queue *queue);

/* Only queues. An urgent transfer passes the others. */
void disk_queue_submit(struct disk_queue *queue, struct transfer *transfer);

/* Sends what is queued, and chains what has finished. `failed` ones leave their cause below. */
struct transfer *disk_queue_reap(struct disk_queue *queue);
int disk_queue_last_failure(const struct disk_queue *queue);

bool disk_queue_is_busy(const struct disk_queue *queue);

/* A descriptor that becomes readable once disk_queue_reap() has work, or -1 if it has already. */
int disk_queue_prepare_wait(struct disk_queue *queue);
