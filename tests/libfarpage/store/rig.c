#include "rig.h"

#include "../../harness/pattern.h"
#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TENDING_ROUNDS = 2000
};

void content_render(struct content content, uint8_t page[PAGE_BYTES])
{
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)] = {content.seed};
    uint64_t state = content.seed;
    size_t noisy_words = content.texture == NOISE        ? COUNT_OF(words)
                         : content.texture == PART_NOISE ? pattern_random(&state) % COUNT_OF(words)
                                                         : 0;
    pattern_fill(words, noisy_words * sizeof words[0], content.seed);
    memcpy(page, words, PAGE_BYTES);
}

struct reader *rig_open_reader(struct rig *rig)
{
    struct reader *reader;
    cr_assert_eq(
        reader_open(rig->store, (struct reader_size){8, 4, WINDOW_PAGES}, &reader, &rig->error), 0,
        "%s", rig->error.text);
    return reader;
}

struct rig *rig_open_as(struct rig_plan plan)
{
    struct rig *rig = calloc(1, sizeof *rig);
    if (!rig)
        abort();
    rig->settings.store_numa_node = ANY_NUMA_NODE;
    rig->settings.compress = COMPRESS_ON;
    rig->settings.encrypt = getenv("TEST_ENCRYPT") != NULL;
    rig->settings.redundancy = plan.code;
    rig->settings.spill = plan.has_disk ? SPILL_DEFAULT : SPILL_NONE;
    rig->settings.max_spill = plan.max_spill_mib * MIB;
    rig->settings.server_timeout = rig->settings.connect_timeout =
        plan.timeout ? plan.timeout : 60 * SECOND;
    char capacity[16];
    snprintf(capacity, sizeof capacity, "%uM", plan.capacity_mib);
    for (size_t i = 0; i < plan.servers; i++) {
        server_fixture_start(&rig->servers[i], capacity);
        rig->settings.servers.items[rig->settings.servers.count++] = rig->servers[i].address;
    }
    int status = store_open(&rig->settings, plan.capacity_mib * MIB, &rig->store, &rig->error);
    if (status == 0)
        status = writer_open(rig->store, &rig->writer, &rig->error);
    cr_assert_eq(status, 0, "%s", rig->error.text);
    rig->reader = rig_open_reader(rig);
    if (plan.has_disk && !store_spill_dir(rig->store)) {
        rig_close(rig);
        cr_skip_test("this machine has no disk");
    }
    return rig;
}

struct rig *rig_open_pool(struct code code, size_t server_count, unsigned capacity_mib)
{
    return rig_open_as(
        (struct rig_plan){.code = code, .servers = server_count, .capacity_mib = capacity_mib});
}

struct rig *rig_open(enum lending lending, unsigned capacity_mib)
{
    return rig_open_as((struct rig_plan){.code = {1, 0},
                                         .servers = lending == OVER_TCP,
                                         .capacity_mib = capacity_mib,
                                         .has_disk = lending == ON_DISK,
                                         .max_spill_mib = capacity_mib});
}

void rig_close(struct rig *rig)
{
    cr_assert_eq(store_usage(rig->store).slots, 0);
    rig_abandon(rig);
}

void rig_abandon(struct rig *rig)
{
    reader_close(rig->reader);
    writer_close(rig->writer);
    store_close(rig->store);
    for (size_t i = 0; i < rig->settings.servers.count; i++) {
        if (rig->servers[i].pid)
            server_fixture_await_lent(&rig->servers[i], 0);
        server_fixture_stop(&rig->servers[i]);
    }
    free(rig);
}

int rig_try_put(struct rig *rig, struct held *held, struct content content)
{
    uint8_t page[PAGE_BYTES];
    content_render(content, page);
    slot_id slot;
    bool had_copies = store_welcomes_copies(rig->store);
    int status = -EAGAIN;
    /* The first refusal asks for copies to be dropped, and these tests keep none. */
    for (int refusals = !had_copies; status == -EAGAIN || (status == -ENOSPC && ++refusals < 2);)
        status = writer_put(rig->writer, page, held->slot, &slot, &rig->error);
    if (status < 0)
        return status;
    store_release(rig->store, held->slot);
    *held = (struct held){slot, content};
    return 0;
}

void rig_put(struct rig *rig, struct held *held, struct content content)
{
    if (rig_try_put(rig, held, content) < 0)
        cr_assert_fail("%s", rig->error.text);
}

void rig_release(struct rig *rig, struct held *held, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        store_release(rig->store, held[i].slot);
        held[i] = (struct held){0};
    }
}

void rig_settle(struct rig *rig)
{
    int status = 1;
    for (int round = 0; status == 1 && round < MOST_TENDING_ROUNDS; round++)
        status = writer_maintain(rig->writer, &rig->error);
    if (status != 0)
        cr_assert_fail("%s", status < 0 ? rig->error.text : "compaction never ends");
}

struct fetch *start_fetch(struct reader *reader, const struct held *held, size_t count)
{
    /* Reads that have lost their race may hold them all for a while. */
    struct fetch *fetch;
    struct error error;
    while (!(fetch = reader_acquire(reader, count > 1))) {
        reader_wait(reader, -1, -1);
        cr_assert_eq(reader_reap(reader, &fetch, &error), 0, "%s", error.text);
    }
    while (fetch->count < count)
        fetch->slots[fetch->count++] = (held++)->slot;
    reader_start(reader, fetch);
    return fetch;
}

int finish_fetch(struct reader *reader, const struct held *held, struct error *error)
{
    struct fetch *fetch = NULL;
    const uint8_t *pages = NULL;
    int status = -EAGAIN;
    while (status == -EAGAIN) {
        while ((status = reader_reap(reader, &fetch, error)) == 0 && !fetch)
            reader_wait(reader, -1, -1);
        if (status != 0)
            return status;
        status = reader_decode(reader, fetch, &pages, error);
    }
    for (uint32_t i = 0; status == 0 && i < fetch->count; i++) {
        uint8_t expected[PAGE_BYTES];
        content_render(held[i].content, expected);
        if (memcmp(pages + i * PAGE_BYTES, expected, PAGE_BYTES) != 0)
            status = error_set(error, -EILSEQ, "slot %u holds a wrong page", held[i].slot);
    }
    reader_release(reader, fetch);
    return status;
}

void rig_expect_held(struct rig *rig, const struct held *held, size_t count)
{
    for (size_t next = 0; next < count;) {
        struct held window[WINDOW_PAGES];
        size_t size = 0;
        for (; next < count && size < WINDOW_PAGES; next++) {
            if ((held[next].slot == NO_SLOT) != (held[next].content.seed == 0))
                cr_assert_fail("only a zero page has no slot, but not so page %zu", next);
            if (held[next].slot != NO_SLOT)
                window[size++] = held[next];
        }
        if (size == 0)
            return;
        start_fetch(rig->reader, window, size);
        if (finish_fetch(rig->reader, window, &rig->error) < 0)
            cr_assert_fail("%s", rig->error.text);
    }
}
