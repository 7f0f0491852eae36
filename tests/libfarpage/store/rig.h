#pragma once

/*
 * A store with its writer, in this process or on real servers. It encrypts if TEST_ENCRYPT is set.
 * Any error fails the test.
 */

#include "base/units.h"
#include "server_fixture.h"
#include "store/read/reader.h"
#include "store/write/writer.h"

#include <criterion/criterion.h>

enum {
    WINDOW_PAGES = 16,
    MOST_RIG_SERVERS = 16
};

enum lending {
    EMBEDDED,
    ON_DISK,
    OVER_TCP,
};

/* Declares one test for each way of lending. The body follows, and sees `lending`. */
#define TEST_ON_EACH_STORE(suite, name)          \
    static void name(enum lending lending);      \
    Test(suite, name##_embedded, .timeout = 120) \
    {                                            \
        name(EMBEDDED);                          \
    }                                            \
    Test(suite, name##_on_disk, .timeout = 120)  \
    {                                            \
        name(ON_DISK);                           \
    }                                            \
    Test(suite, name##_over_tcp, .timeout = 120) \
    {                                            \
        name(OVER_TCP);                          \
    }                                            \
    static void name(enum lending lending)

enum texture {
    NOISE,      /* Incompressible. */
    PART_NOISE, /* Compresses to any length. */
    FLAT,       /* Compresses to a few dozen bytes. */
    TEXTURES,
};

/* All that the model needs to know of a page. Seed 0 stands for zeros. */
struct content {
    uint64_t seed;
    enum texture texture;
};

/* A reference to a slot, and what the slot must hold. */
struct held {
    slot_id slot;
    struct content content;
};

struct rig {
    struct settings settings;
    struct server_fixture servers[MOST_RIG_SERVERS];
    struct store *store;
    struct writer *writer;
    struct reader *reader;
    struct error error;
};

void content_render(struct content content, uint8_t page[PAGE_BYTES]);

struct rig_plan {
    struct code code;
    size_t servers;
    unsigned capacity_mib; /* Of each server, or of the memory. */
    bool has_disk;         /* The test is skipped if the machine has none. */
    unsigned max_spill_mib;
    uint64_t timeout; /* 0: too long to matter. */
};

struct rig *rig_open_as(struct rig_plan plan);
struct rig *rig_open(enum lending lending, unsigned capacity_mib);
struct rig *rig_open_pool(struct code code, size_t server_count, unsigned capacity_mib);

/* Every slot must have been released. */
void rig_close(struct rig *rig);

/* Closes it as it is, after a failure. */
void rig_abandon(struct rig *rig);

/* These replace what `held` refers to. On failure it stays as it was. */
int rig_try_put(struct rig *rig, struct held *held, struct content content);
void rig_put(struct rig *rig, struct held *held, struct content content);
void rig_release(struct rig *rig, struct held *held, size_t count);

/* Tends the writer until it has nothing more to do, which must come to pass. */
void rig_settle(struct rig *rig);

struct reader *rig_open_reader(struct rig *rig);

/* At most WINDOW_PAGES, none of them zero. */
struct fetch *start_fetch(struct reader *reader, const struct held *held, size_t count);

/* Awaits the reader's only fetch and releases it. -EILSEQ: the store passed a wrong page. */
int finish_fetch(struct reader *reader, const struct held *held, struct error *error);

void rig_expect_held(struct rig *rig, const struct held *held, size_t count);
