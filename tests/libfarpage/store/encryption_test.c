/* What encryption needs of the store around the codec: fresh keys and nonces, and no plain bytes.
 */

#include "../base/seeded.h"
#include "rig.h"
#include "store/read/request.h"

#include <pthread.h>
#include <string.h>

enum {
    PAGES = 2000,
    RELEASING_THREADS = 3,
    ROUNDS = 10,
};

static struct held model[PAGES];

static void ask_for_encryption(void)
{
    setenv("TEST_ENCRYPT", "1", 1);
}

TestSuite(encryption, .init = ask_for_encryption, .timeout = 120);

static uint64_t nonce_of(const struct rig *rig, slot_id slot)
{
    return catalog_page_auth(&rig->store->catalog, slot).nonce;
}

/* The first word of what a server has of the page. */
static uint64_t stored_word(struct rig *rig, const struct held *held)
{
    struct fetch *fetch = start_fetch(rig->reader, held, 1);
    for (struct fetch *arrived = NULL; !arrived; reader_wait(rig->reader, -1, 0))
        cr_assert_eq(reader_reap(rig->reader, &arrived, &rig->error), 0, "%s", rig->error.text);
    /* The rewriter, too, checks a page before it passes it on. */
    const uint8_t *page;
    cr_assert_eq(reader_decode(rig->reader, fetch, &page, &rig->error), 0, "%s", rig->error.text);
    uint64_t word;
    memcpy(&word, reader_encoded(rig->reader, fetch, 0), sizeof word);
    cr_assert_neq(memcmp(&word, page, sizeof word), 0, "the page is stored as it is");
    reader_release(rig->reader, fetch);
    return word;
}

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static void sort_and_expect_distinct(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    for (size_t i = 1; i < count; i++)
        if (values[i] == values[i - 1])
            cr_assert_fail("%#llx occurs twice", (unsigned long long)values[i]);
}

Test(encryption, equal_pages_differ_in_any_slot_and_any_job)
{
    static uint64_t words[2 * PAGES];
    for (size_t job = 0; job < 2; job++) {
        struct rig *rig = rig_open(OVER_TCP, 64);
        for (size_t i = 0; i < PAGES; i++) {
            struct held *held = &model[i % 100];
            rig_release(rig, held, 1);
            rig_put(rig, held, (struct content){1, i % 3 ? NOISE : FLAT});
            words[job * PAGES + i] = stored_word(rig, held);
        }
        rig_release(rig, model, PAGES);
        rig_close(rig);
    }
    sort_and_expect_distinct(words, COUNT_OF(words));
}

struct releaser {
    struct rig *rig;
    struct held pages[PAGES];
    pthread_t thread;
};

static void *release_all(void *argument)
{
    struct releaser *releaser = argument;
    rig_release(releaser->rig, releaser->pages, PAGES);
    return NULL;
}

/* Each thread shares every slot, as a forked child would, and any of them may be its last user. */
Test(encryption, no_nonce_repeats_while_other_threads_free_slots)
{
    static uint64_t nonces[ROUNDS * PAGES];
    static struct releaser releasers[RELEASING_THREADS];
    struct rig *rig = rig_open(EMBEDDED, 64);
    struct seeded seeded = {{6, 6, 6}};
    for (size_t round = 0; round < ROUNDS; round++) {
        for (struct releaser *it = releasers; it < releasers + RELEASING_THREADS; it++) {
            it->rig = rig;
            memcpy(it->pages, model, sizeof model);
            for (size_t i = 0; i < PAGES; i++)
                store_retain(rig->store, model[i].slot);
        }
        rig_release(rig, model, PAGES);
        for (struct releaser *it = releasers; it < releasers + RELEASING_THREADS; it++)
            cr_assert_eq(pthread_create(&it->thread, NULL, release_all, it), 0);
        for (size_t i = 0; i < PAGES; i++) {
            rig_put(rig, &model[i],
                    (struct content){i + 1, (enum texture)seeded_below(&seeded, TEXTURES)});
            nonces[round * PAGES + i] = nonce_of(rig, model[i].slot);
        }
        for (struct releaser *it = releasers; it < releasers + RELEASING_THREADS; it++)
            pthread_join(it->thread, NULL);
    }
    cr_assert_leq(rig->store->catalog.slots.last, 3 * PAGES, "slots were not used again");
    sort_and_expect_distinct(nonces, COUNT_OF(nonces));
    rig_expect_held(rig, model, PAGES);
    rig_release(rig, model, PAGES);
    rig_close(rig);
}

Test(encryption, a_slot_is_retired_before_its_nonces_wrap)
{
    struct rig *rig = rig_open(EMBEDDED, 16);
    struct content content = {1, NOISE};
    rig_put(rig, model, content);
    slot_id worn = model->slot;
    rig_release(rig, model, 1);
    catalog_slot(&rig->store->catalog, worn)->generation = INT32_MAX - 1;

    for (int use = 0; use < 3; use++) {
        rig_put(rig, model, content);
        cr_assert_eq(model->slot == worn, use == 0);
        rig_expect_held(rig, model, 1);
        rig_release(rig, model, 1);
    }
    rig_close(rig);
}
