#pragma once

#include "settings/settings.h"

#include <stdatomic.h>

enum {
    DISK_BLOCK_BYTES = 4096, /* Direct I/O and the cipher work in these. */
    DISK_KEY_BYTES = 64,
};

/* The local tier's file. It has no name, so its space is free once the process has gone. */
struct disk_file {
    int descriptor;
    char directory[PATH_MAX];
    char name[PATH_MAX + 32]; /* For messages. */
    uint64_t capacity;
    uint64_t slab_bytes;
    const char *bound; /* What sets the capacity, and the remedy. */
    uint8_t key[DISK_KEY_BYTES];
    _Atomic uint64_t buffer_bytes; /* What its queues have touched of their buffers. */

    /* Only the thread that takes and gives slabs uses these. */
    uint64_t end;
    uint64_t *holes;
    size_t hole_count;
};

/*
 * In the directory that the settings name, or the first default one that will do. -ENODEV: they ask
 * for no file, or no default will do. `error` is empty in the first case.
 */
int disk_file_open(const struct settings *settings, struct disk_file **file, struct error *error);
void disk_file_close(struct disk_file *file);

/* Reserves a slab's blocks. -ENOSPC, whatever the cause: the file cannot grow now. */
int disk_file_take_slab(struct disk_file *file, uint64_t *offset, struct error *error);

/* Gives its blocks back to the file system. */
void disk_file_give_slab(struct disk_file *file, uint64_t offset);

/* Words an -errno from growing or writing the file, and returns -ENOSPC. */
int disk_file_explain(const struct disk_file *file, int code, struct error *error);
