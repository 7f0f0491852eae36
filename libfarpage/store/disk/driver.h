#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DISK_DEPTH = 64 /* The most operations that a driver is given at once. */
};

/* One aligned read or write. */
struct disk_operation {
    int file;
    bool is_write;
    uint8_t *bytes;
    uint32_t length;
    uint64_t offset;
    int result; /* 0 or -errno, once it has finished. */
    struct disk_operation *next;
};

/* Carries it out with blocking calls. */
void disk_operation_run(struct disk_operation *operation);

/* Runs operations side by side, for one thread at a time. They finish in any order. */
struct disk_driver {
    void (*start)(struct disk_driver *driver, struct disk_operation *operation);

    /* Sends those that were started, and chains those that have finished. */
    struct disk_operation *(*reap)(struct disk_driver *driver);

    /* True if `descriptor` becomes readable as soon as reap() has work. */
    bool (*prepare_wait)(struct disk_driver *driver);

    /* All operations must have been reaped. */
    void (*close)(struct disk_driver *driver);

    int descriptor;
};

/* A ring's operations finish only through the thread that began them. Both return -errno. */
int disk_driver_open_uring(struct disk_driver **driver);
int disk_driver_open_threads(struct disk_driver **driver);
