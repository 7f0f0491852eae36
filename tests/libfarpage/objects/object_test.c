#include "rig.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    SMALL = 64,
    MANY = 200000,
};

static farpage_pointer objects[MANY];

static void create_many(uint32_t count, size_t size)
{
    farpage_scope *scope;
    void *address;
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < count; i++, farpage_scope_release(scope)) {
        must(farpage_object_create(rig.heap, size, &objects[i]));
        must(farpage_scope_write(scope, objects[i], &address));
        fill(address, size, i + 1);
    }
    farpage_scope_close(scope);
}

static void check(uint32_t first, uint32_t end, uint32_t stride, size_t size)
{
    farpage_scope *scope;
    const void *address;
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = first; i < end; i += stride, farpage_scope_release(scope)) {
        must(farpage_scope_read(scope, objects[i], &address));
        if (!holds(address, size, i + 1))
            cr_assert_fail("object %u is wrong", i);
    }
    farpage_scope_close(scope);
}

Test(objects, small_ones_travel_alone_and_clean_ones_are_not_rewritten)
{
    rig_open(1, "64M", NULL, NULL);
    create_many(2000, SMALL);
    rig_evict_all();
    cr_assert_eq(rig_statistic("objects_written"), 2000);
    for (uint64_t round = 1; round <= 2; round++) {
        check(0, 2000, 1, SMALL);
        cr_assert_eq(rig_statistic("bytes_fetched"), round * 2000 * (SMALL + 16));
        rig_evict_all();
    }
    cr_assert_eq(rig_statistic("objects_written"), 2000);
    rig_close();
}

static void assert_runs_on(const cpu_set_t *expected)
{
    cpu_set_t cpus;
    cr_assert_eq(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    cr_assert(CPU_EQUAL(&cpus, expected), "the thread is left on %d CPUs", CPU_COUNT(&cpus));
}

Test(objects, reads_and_lookups_leave_the_callers_cpus_alone)
{
    enum {
        COUNT = 2000
    };
    cpu_set_t cpus;
    cr_assert_eq(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    if (CPU_COUNT(&cpus) < 2)
        cr_skip_test("there is only one CPU to run on");
    farpage_hash *table;
    rig_open(1, "64M", NULL, NULL);
    must(farpage_hash_create(rig.heap, FARPAGE_HASH_HYBRID, &table));
    create_many(COUNT, SMALL);
    rig_evict_all();
    rig_leave_room(MIB);
    uint8_t value[SMALL] = {0};
    for (uint32_t i = 0; i < MANY / 4; i++)
        must(farpage_hash_put(table, &i, sizeof i, value, sizeof value));
    for (uint32_t i = 0; i < COUNT; i++) {
        check(i, i + 1, 1, SMALL);
        assert_runs_on(&cpus);
        must(farpage_hash_get(table, &i, sizeof i, value, sizeof value, &(size_t){0}));
        assert_runs_on(&cpus);
    }
    cr_assert_geq(rig_statistic("objects_fetched"), COUNT);
    cr_assert_gt(rig_statistic("lookups_hybrid"), 0);
    farpage_hash_destroy(table);
    rig_close();
}

Test(objects, a_heap_leaves_the_limit_on_locked_memory_alone)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    const rlim_t soft = limit.rlim_cur = limit.rlim_max / 2;
    cr_assert_eq(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    rig_open(1, "64M", NULL, NULL);
    cr_assert(getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == soft);
    rig_close();
}

Test(objects, only_the_changed_pages_of_a_large_one_are_rewritten)
{
    farpage_scope *scope;
    void *address;
    rig_open(0, NULL, NULL, NULL);
    create_many(1, MIB + 1);
    rig_evict_all();
    uint64_t before = rig_statistic("bytes_written");
    must(farpage_scope_open(rig.heap, &scope));
    must(farpage_scope_write(scope, objects[0], &address));
    ((uint8_t *)address)[MIB / 2] ^= 1;
    farpage_scope_close(scope);
    rig_evict_all();
    cr_assert_eq(rig_statistic("bytes_written") - before, PAGE_BYTES);
    rig_close();
}

Test(objects, freed_space_is_compacted)
{
    rig_open(0, NULL, NULL, NULL);
    create_many(MANY, SMALL);
    rig_evict_all();
    uint64_t before = rig_statistic("far_bytes");
    cr_assert_geq(before, (uint64_t)MANY * SMALL);
    for (uint32_t i = 0; i < MANY; i++)
        if (i % 10 != 0)
            must(farpage_object_destroy(rig.heap, objects[i]));
    rig_await_at_most("far_bytes", before / 5 + 3 * MIB);
    check(0, MANY, 10, SMALL);
    rig_close();
}

Test(objects, hot_ones_stay_while_cold_ones_pass)
{
    const uint32_t hot = 200;
    const uint32_t count = 20000;
    rig_open(0, NULL, NULL, NULL);
    create_many(count, PAGE_BYTES);
    check(0, hot, 1, PAGE_BYTES);
    uint64_t before = rig_statistic("objects_fetched");
    for (uint32_t cold = hot; cold < count; cold += hot) {
        check(0, hot, 1, PAGE_BYTES);
        check(cold, cold + hot, 1, PAGE_BYTES);
    }
    cr_assert_gt(rig_statistic("objects_fetched") - before, count / 2);
    cr_assert_lt(rig_statistic("objects_fetched") - before, count + count / 10);
    rig_close();
}

Test(objects, a_streaming_pass_spares_the_hot_set_and_a_plain_one_does_not)
{
    const uint32_t hot = 2000;
    farpage_array *array;
    rig_open(0, NULL, NULL, NULL);
    create_many(hot, PAGE_BYTES);
    must(farpage_array_create(rig.heap, PAGE_BYTES, 160 * MIB / PAGE_BYTES, &array));
    for (unsigned flags = FARPAGE_ARRAY_STREAM;; flags = 0) {
        farpage_array_iterator *iterator;
        void *elements;
        check(0, hot, 1, PAGE_BYTES);
        must(farpage_array_iterator_open(array, 0, 160 * MIB / PAGE_BYTES, flags, &iterator));
        while (farpage_array_iterator_next(iterator, &elements) > 0)
            continue;
        farpage_array_iterator_close(iterator);
        uint64_t before = rig_statistic("objects_fetched");
        check(0, hot, 1, PAGE_BYTES);
        cr_assert_eq(rig_statistic("objects_fetched") - before, flags ? 0 : hot);
        if (!flags)
            break;
    }
    farpage_array_destroy(array);
    rig_close();
}

enum {
    COUNTERS = 4000,
    ROUNDS = 10,
};

static void add_to_all(uint32_t thread)
{
    farpage_scope *scope;
    void *address;
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < ROUNDS * COUNTERS; i++, farpage_scope_release(scope)) {
        must(farpage_scope_write(scope, objects[(i + thread) % COUNTERS], &address));
        atomic_fetch_add_explicit((_Atomic uint32_t *)address, 1, memory_order_relaxed);
    }
    farpage_scope_close(scope);
}

Test(objects, threads_that_share_them_lose_no_update)
{
    farpage_scope *scope;
    const void *address;
    rig_open(0, NULL, NULL, NULL);
    rig_leave_room(0);
    for (uint32_t i = 0; i < COUNTERS; i++)
        must(farpage_object_create(rig.heap, i % 2 ? 1000 : 3000, &objects[i]));
    in_threads(add_to_all);
    cr_assert_gt(rig_statistic("objects_fetched"), COUNTERS);
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < COUNTERS; i++, farpage_scope_release(scope)) {
        must(farpage_scope_read(scope, objects[i], &address));
        cr_assert_eq(*(const uint32_t *)address, THREADS * ROUNDS);
    }
    farpage_scope_close(scope);
    rig_close();
}

Test(objects, a_scope_keeps_its_objects_however_long_it_grows)
{
    farpage_scope *scope;
    const void *addresses[100];
    rig_open(0, NULL, NULL, NULL);
    create_many(COUNT_OF(addresses), SMALL);
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < 300000; i++) {
        uint32_t index = i < COUNT_OF(addresses) ? i : 0;
        must(farpage_scope_read(scope, objects[index], &addresses[index]));
    }
    rig_evict_all();
    cr_assert_eq(rig_statistic("objects_written"), 0);
    for (uint32_t i = 0; i < COUNT_OF(addresses); i++)
        cr_assert(holds(addresses[i], SMALL, i + 1));
    farpage_scope_close(scope);
    rig_close();
}
