/* Boehm's incremental collector must see pointers that were stored in pages which then went far. */

#include "scenario.h"

#include <gc.h>

enum {
    HOLDERS = 256,
    OBJECT_BYTES = 256,
    ROUNDS = 3
};

static void **volatile holders[HOLDERS];

static void *make_object(uint64_t seed)
{
    void *object = GC_MALLOC_ATOMIC(OBJECT_BYTES);
    CHECK(object);
    fill(object, OBJECT_BYTES, seed);
    return object;
}

SCENARIO(incremental_collection)
{
    GC_INIT();
    GC_enable_incremental();
    CHECK(GC_is_incremental_mode());
    for (size_t i = 0; i < HOLDERS; i++)
        CHECK((holders[i] = GC_MALLOC(PAGE_BYTES)));
    GC_gcollect();

    /* The holders are old, so only the record of dirty pages keeps their new objects alive. */
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < HOLDERS; i++)
            holders[i][round] = make_object(1 + round * HOLDERS + i);
        send_far((void *)holders[HOLDERS / 2], 1);
        for (GC_word end = GC_get_gc_no() + 2; GC_get_gc_no() < end;)
            make_object(UINT32_MAX);
    }
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < HOLDERS; i++)
            CHECK(holds(holders[i][round], OBJECT_BYTES, 1 + round * HOLDERS + i));
}
