/* What a slot promises: its page, for as long as anybody refers to it. */

#include "../base/seeded.h"
#include "rig.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MODEL_PAGES = 6000,
    MODEL_STEPS = 40000,
    RACING_READERS = 3,
    RACED_COMPACTIONS = 10000,
};

static struct held model[MODEL_PAGES];

TEST_ON_EACH_STORE(slot, a_zero_page_takes_none)
{
    struct rig *rig = rig_open(lending, 16);
    uint8_t page[PAGE_BYTES] = {0};
    slot_id slot;
    cr_assert_eq(writer_put(rig->writer, page, NO_SLOT, &slot, &rig->error), 0);
    cr_assert_eq(slot, NO_SLOT);
    cr_assert_eq(store_usage(rig->store).pages_written, 0);

    for (size_t byte = 0; byte < PAGE_BYTES; byte++) {
        page[byte] = 1;
        cr_assert_eq(writer_put(rig->writer, page, NO_SLOT, &slot, &rig->error), 0);
        cr_assert_neq(slot, NO_SLOT, "byte %zu was overlooked", byte);
        store_release(rig->store, slot);
        page[byte] = 0;
    }
    rig_close(rig);
}

TEST_ON_EACH_STORE(slot, only_an_unchanged_page_keeps_its_slot)
{
    struct rig *rig = rig_open(lending, 16);
    struct content content = {1, NOISE};
    rig_put(rig, model, content);
    slot_id first = model->slot;
    rig_put(rig, model, content);
    cr_assert_eq(model->slot, first);
    cr_assert_eq(store_usage(rig->store).pages_written, 1);

    uint8_t page[PAGE_BYTES];
    content_render(content, page);
    for (size_t byte = 0; byte < PAGE_BYTES; byte += 7) {
        slot_id slot;
        page[byte] ^= 0x80;
        cr_assert_eq(writer_put(rig->writer, page, first, &slot, &rig->error), 0);
        cr_assert_neq(slot, first, "a change of byte %zu was overlooked", byte);
        store_release(rig->store, slot);
        page[byte] ^= 0x80;
    }
    rig_expect_held(rig, model, 1);
    rig_release(rig, model, 1);
    rig_close(rig);
}

TEST_ON_EACH_STORE(slot, a_fetch_keeps_its_page_after_the_last_other_reference)
{
    struct rig *rig = rig_open(lending, 16);
    for (uint64_t i = 0; i < 1000; i++)
        rig_put(rig, &model[i], (struct content){i + 1, NOISE});
    struct held wanted = model[0];
    start_fetch(rig->reader, &wanted, 1);
    rig_release(rig, model, 1000);
    cr_assert_eq(store_usage(rig->store).slots, 1);

    for (uint64_t i = 0; i < 8000; i++)
        rig_put(rig, model, (struct content){i + 5000, NOISE});
    cr_assert_eq(finish_fetch(rig->reader, &wanted, &rig->error), 0, "%s", rig->error.text);
    rig_release(rig, model, 1);
    rig_close(rig);
}

static uint64_t distinct_slots(void)
{
    static bool seen[2 * MODEL_PAGES];
    uint64_t count = 0;
    memset(seen, 0, sizeof seen);
    for (size_t i = 0; i < MODEL_PAGES; i++) {
        if (model[i].slot >= COUNT_OF(seen))
            cr_assert_fail("released slots are not used again");
        count += model[i].slot != NO_SLOT && !seen[model[i].slot];
        seen[model[i].slot] = true;
    }
    return count;
}

static void take_random_step(struct rig *rig, struct seeded *seeded, uint64_t step)
{
    size_t index = seeded_below(seeded, MODEL_PAGES);
    struct held *page = &model[index];
    struct held other = model[seeded_below(seeded, MODEL_PAGES)];
    switch (seeded_below(seeded, 16)) {
    case 0:
        rig_put(rig, page, (struct content){0});
        break;
    case 1:
        rig_put(rig, page, page->content);
        break;
    case 2: /* As a fork shares it. */
        store_retain(rig->store, other.slot);
        store_release(rig->store, page->slot);
        *page = other;
        break;
    case 3:
        rig_expect_held(rig, page, min_u64(1 + seeded_below(seeded, 8), MODEL_PAGES - index));
        break;
    case 4:
        rig_settle(rig);
        break;
    default:
        rig_put(rig, page, (struct content){step, (enum texture)seeded_below(seeded, TEXTURES)});
    }
}

TEST_ON_EACH_STORE(slot, any_history_agrees_with_the_model)
{
    struct rig *rig = rig_open(lending, 64);
    struct seeded seeded = {{1, 2, 3}};
    for (uint64_t step = 1; step <= MODEL_STEPS; step++) {
        take_random_step(rig, &seeded, step);
        if (step % 1000 == 0)
            cr_assert_eq(store_usage(rig->store).slots, distinct_slots());
    }
    cr_assert_gt(store_usage(rig->store).pages_compacted, 0);
    rig_expect_held(rig, model, MODEL_PAGES);
    rig_release(rig, model, MODEL_PAGES);
    rig_close(rig);
}

struct racer {
    struct rig *rig;
    struct reader *reader;
    struct seeded seeded;
    pthread_t thread;
    _Atomic uint64_t fetches;
    _Atomic int status;
    struct error error;
};

static pthread_mutex_t model_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool race_is_over;

static void *read_until_the_end(void *argument)
{
    struct racer *racer = argument;
    for (; !race_is_over && racer->status == 0; racer->fetches++) {
        struct held window[4];
        size_t count = 1 + seeded_below(&racer->seeded, COUNT_OF(window));
        size_t first = seeded_below(&racer->seeded, MODEL_PAGES - count);
        pthread_mutex_lock(&model_lock);
        for (size_t i = 0; i < count; i++) {
            window[i] = model[first + i];
            store_retain(racer->rig->store, window[i].slot);
        }
        pthread_mutex_unlock(&model_lock);

        start_fetch(racer->reader, window, count);
        racer->status = finish_fetch(racer->reader, window, &racer->error);
        rig_release(racer->rig, window, count);
    }
    return NULL;
}

static bool has_raced_enough(struct rig *rig, const struct racer *racers)
{
    for (size_t i = 0; i < RACING_READERS; i++)
        if (racers[i].status == 0 && racers[i].fetches < 500)
            return false;
    return store_usage(rig->store).pages_compacted >= RACED_COMPACTIONS;
}

/* The store is nearly full, so a chunk is used again the moment that it is free. */
TEST_ON_EACH_STORE(slot, readers_race_compaction)
{
    struct rig *rig = rig_open(lending, 24);
    struct seeded seeded = {{4, 5, 6}};
    uint64_t seed = 0;
    for (size_t i = 0; i < MODEL_PAGES; i++)
        rig_put(rig, &model[i], (struct content){++seed, i % 2 ? NOISE : PART_NOISE});

    struct racer racers[RACING_READERS];
    for (size_t i = 0; i < RACING_READERS; i++) {
        racers[i] = (struct racer){rig, rig_open_reader(rig), .seeded = {{7, 8, i}}};
        cr_assert_eq(pthread_create(&racers[i].thread, NULL, read_until_the_end, &racers[i]), 0);
    }
    while (!has_raced_enough(rig, racers)) {
        size_t index = seeded_below(&seeded, MODEL_PAGES);
        struct held fresh = {0};
        rig_put(rig, &fresh, (struct content){++seed, model[index].content.texture});
        pthread_mutex_lock(&model_lock);
        store_release(rig->store, model[index].slot);
        model[index] = fresh;
        pthread_mutex_unlock(&model_lock);
    }

    race_is_over = true;
    for (size_t i = 0; i < RACING_READERS; i++) {
        pthread_join(racers[i].thread, NULL);
        cr_assert_eq(racers[i].status, 0, "%s", racers[i].error.text);
        reader_close(racers[i].reader);
    }
    rig_expect_held(rig, model, MODEL_PAGES);
    rig_release(rig, model, MODEL_PAGES);
    rig_close(rig);
}
