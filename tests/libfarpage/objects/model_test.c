/* Threads change objects, an array and a table at once, and hold each against a plain model. */
#include "rig.h"

#include <stdio.h>

#define ROOM MIB

enum {
    OBJECTS = 1500, /* For each thread, as are the next two. */
    ELEMENTS = 40000,
    KEYS = 6000,
    ELEMENT_BYTES = 40,
    LONGEST = 20000,
    BATCH = 40,
};

static struct model {
    struct seeded seeded;
    struct {
        farpage_pointer pointer;
        uint64_t size;
        uint64_t seed;
    } objects[OBJECTS];
    uint64_t elements[ELEMENTS];
    struct {
        bool is_there;
        uint32_t visits;
        uint64_t size;
        uint64_t seed;
    } keys[KEYS];
    uint8_t values[BATCH][LONGEST];
} models[THREADS];

static farpage_array *array;
static farpage_hash *table;
static uint32_t steps;

static uint64_t below(struct model *model, uint64_t bound)
{
    return seeded_below(&model->seeded, bound);
}

/* Around each size at which the way of storing changes. */
static uint64_t draw_size(struct model *model, uint64_t rarity)
{
    static const uint64_t edges[] = {1, 188, 2026, 4096, 8192, LONGEST - 2};
    return below(model, rarity) ? below(model, 150)
                                : SEEDED_PICK(&model->seeded, edges) + below(model, 3) - 1;
}

static void write_object(struct model *model, farpage_scope *scope, uint32_t i, bool anew)
{
    void *address;
    if (anew) {
        model->objects[i].size = draw_size(model, 6);
        model->objects[i].seed = 0;
        must(farpage_object_create(rig.heap, model->objects[i].size, &model->objects[i].pointer));
    }
    must(farpage_scope_write(scope, model->objects[i].pointer, &address));
    if (!holds(address, model->objects[i].size, model->objects[i].seed))
        cr_assert_fail("object %u is wrong", i);
    fill(address, model->objects[i].size, model->objects[i].seed = below(model, UINT64_MAX));
}

/* They are checked after all have been reached, so each must have stayed where it was. */
static void read_objects(struct model *model, farpage_scope *scope, uint32_t first, uint32_t count)
{
    farpage_pointer pointers[BATCH];
    const void *addresses[BATCH];
    for (uint32_t i = 0; i < count; i++)
        pointers[i] = model->objects[first + i].pointer;
    if (below(model, 2))
        must(farpage_object_prefetch(rig.heap, pointers, count));
    for (uint32_t i = 0; i < count; i++)
        must(farpage_scope_read(scope, pointers[i], &addresses[i]));
    for (uint32_t i = 0; i < count; i++)
        if (!holds(addresses[i], model->objects[first + i].size, model->objects[first + i].seed))
            cr_assert_fail("object %u is wrong", first + i);
}

static void step_objects(struct model *model, farpage_scope *scope)
{
    uint32_t i = (uint32_t)below(model, OBJECTS - 4);
    uint64_t choice = below(model, 4);
    if (choice == 0)
        must(farpage_object_destroy(rig.heap, model->objects[i].pointer));
    if (choice < 2)
        write_object(model, scope, i, choice == 0);
    else
        read_objects(model, scope, i, 1 + (uint32_t)below(model, 4));
}

static void pass_over(struct model *model, uint64_t first, uint64_t count, unsigned flags)
{
    farpage_array_iterator *iterator;
    uint64_t index = first;
    void *run;
    int length;
    must(farpage_array_iterator_open(array, (uint64_t)(model - models) * ELEMENTS + first, count,
                                     flags, &iterator));
    while ((length = farpage_array_iterator_next(iterator, &run)) > 0) {
        for (uint8_t *element = run; length-- > 0; element += ELEMENT_BYTES, index++) {
            if (!holds(element, ELEMENT_BYTES, model->elements[index]))
                cr_assert_fail("element %lu is wrong", index);
            if (flags & FARPAGE_ARRAY_WRITE)
                fill(element, ELEMENT_BYTES, model->elements[index] = below(model, UINT64_MAX));
        }
    }
    must(length);
    if (index != first + count)
        cr_assert_fail("the pass ends at %lu", index);
    farpage_array_iterator_close(iterator);
}

static void step_array(struct model *model)
{
    uint8_t element[ELEMENT_BYTES];
    uint64_t i = below(model, ELEMENTS - 600);
    uint64_t index = (uint64_t)(model - models) * ELEMENTS + i;
    uint64_t choice = below(model, 8);
    if (choice == 0) {
        pass_over(model, i, below(model, 600), (unsigned)below(model, 4));
    } else if (choice < 4) {
        fill(element, sizeof element, model->elements[i] = below(model, UINT64_MAX));
        must(farpage_array_set(array, index, element));
    } else {
        must(farpage_array_get(array, index, element));
        if (!holds(element, sizeof element, model->elements[i]))
            cr_assert_fail("element %lu is wrong", i);
    }
}

struct key {
    uint32_t thread;
    uint32_t index;
    uint8_t padding[100];
};

/* Keys are of many lengths, up to well past the longest that is kept inline. */
static size_t make_key(const struct model *model, uint32_t index, struct key *key)
{
    *key = (struct key){.thread = (uint32_t)(model - models), .index = index};
    return offsetof(struct key, padding) + (index % 16 ? index % 5 : index / 16 % 100);
}

static void put_key(struct model *model, uint32_t i)
{
    struct key key;
    model->keys[i].is_there = true;
    model->keys[i].size = draw_size(model, 50);
    fill(model->values[0], model->keys[i].size, model->keys[i].seed = below(model, UINT64_MAX));
    must(farpage_hash_put(table, &key, make_key(model, i, &key), model->values[0],
                          model->keys[i].size));
}

static void get_keys(struct model *model, uint32_t first, uint32_t count)
{
    struct key keys[BATCH];
    farpage_hash_query queries[BATCH];
    for (uint32_t i = 0; i < count; i++)
        queries[i] = (farpage_hash_query){
            &keys[i], make_key(model, first + i, &keys[i]), model->values[i], LONGEST, 0, 1};
    if (count == 1)
        queries->status = farpage_hash_get(table, keys, queries->key_bytes, queries->value, LONGEST,
                                           &queries->value_bytes);
    else
        must(farpage_hash_get_many(table, queries, count));
    for (uint32_t i = 0; i < count; i++) {
        bool is_right =
            !model->keys[first + i].is_there
                ? queries[i].status == -ENOENT
                : queries[i].status == 0 && queries[i].value_bytes == model->keys[first + i].size &&
                      holds(queries[i].value, queries[i].value_bytes, model->keys[first + i].seed);
        if (!is_right)
            cr_assert_fail("key %u gave %d: %s", first + i, queries[i].status,
                           farpage_last_error());
    }
}

static void step_table(struct model *model)
{
    struct key key;
    uint32_t i = (uint32_t)below(model, KEYS - BATCH);
    uint64_t choice = below(model, 32);
    if (choice < 8) {
        put_key(model, i);
    } else if (choice < 12) {
        int status = farpage_hash_delete(table, &key, make_key(model, i, &key));
        if (status != (model->keys[i].is_there ? 0 : -ENOENT))
            cr_assert_fail("deleting key %u gave %d: %s", i, status, farpage_last_error());
        model->keys[i].is_there = false;
    } else {
        get_keys(model, i, choice == 12 ? BATCH : 1);
    }
}

static void populate(uint32_t thread)
{
    struct model *model = &models[thread];
    farpage_scope *scope;
    model->seeded = (struct seeded){{7, (unsigned short)thread, 0}};
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < OBJECTS; i++, farpage_scope_release(scope))
        write_object(model, scope, i, true);
    farpage_scope_close(scope);
    for (uint32_t i = 0; i < KEYS; i++)
        put_key(model, i);
    pass_over(model, 0, ELEMENTS, FARPAGE_ARRAY_WRITE);
}

static void take_steps(uint32_t thread)
{
    struct model *model = &models[thread];
    farpage_scope *scope;
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t step = 0; step < steps; step++, farpage_scope_release(scope)) {
        step_objects(model, scope);
        step_array(model);
        step_table(model);
    }
    farpage_scope_close(scope);
}

static void read_all(uint32_t thread)
{
    farpage_scope *scope;
    must(farpage_scope_open(rig.heap, &scope));
    for (uint32_t i = 0; i < OBJECTS; i += 20, farpage_scope_release(scope))
        read_objects(&models[thread], scope, i, 20);
    farpage_scope_close(scope);
    pass_over(&models[thread], 0, ELEMENTS, FARPAGE_ARRAY_STREAM);
}

static int count_visit(const void *key_bytes, size_t key_length, const void *value,
                       size_t value_length, void *context)
{
    struct key key = {0};
    (void)context;
    memcpy(&key, key_bytes, min_u64(key_length, sizeof key));
    struct model *model = &models[key.thread];
    model->keys[key.index].visits++;
    return key_length != make_key(model, key.index, &key) ||
           value_length != model->keys[key.index].size ||
           !holds(value, value_length, model->keys[key.index].seed);
}

static void begin(enum farpage_hash_way way)
{
    steps = server_fixture_rdma_host() ? 400 : 4000;
    rig_leave_room(ROOM);
    must(farpage_array_create(rig.heap, ELEMENT_BYTES, (uint64_t)THREADS * ELEMENTS, &array));
    must(farpage_hash_create(rig.heap, way, &table));
    in_threads(populate);
    cr_assert_geq(rig_statistic("far_bytes"), 10 * ROOM);
    in_threads(take_steps);
}

static void finish(void)
{
    in_threads(read_all);
    cr_assert_eq(farpage_hash_each(table, count_visit, NULL), 0, "%s", farpage_last_error());
    for (struct model *model = models; model < models + THREADS; model++) {
        for (uint32_t i = 0; i < KEYS; i++)
            if (model->keys[i].visits != model->keys[i].is_there)
                cr_assert_fail("key %u is visited %u times", i, model->keys[i].visits);
        for (uint32_t i = 0; i < OBJECTS; i++)
            must(farpage_object_destroy(rig.heap, model->objects[i].pointer));
    }
    cr_assert_geq(rig_statistic("bytes_fetched"), 10 * ROOM);
    cr_assert_leq(rig_statistic("local_bytes"), 16 * MIB);
    farpage_array_destroy(array);
    farpage_hash_destroy(table);
    rig_await_at_most("far_bytes", 0);
    rig_close();
}

Test(models, with_no_servers)
{
    if (server_fixture_rdma_host())
        cr_skip_test("it uses no network");
    rig_open(0, NULL, NULL, NULL);
    begin(FARPAGE_HASH_AUTO);
    finish();
}

Test(models, by_one_sided_reads)
{
    rig_open(1, "128M", NULL, NULL);
    begin(FARPAGE_HASH_ONE_SIDED);
    cr_assert(rig_statistic("lookups_one_sided") > steps && rig_statistic("lookups_hybrid") == 0);
    finish();
}

Test(models, by_calls_with_encryption)
{
    bool has_rdma = server_fixture_rdma_host();
    rig_open(1, "128M", "encrypt=on", NULL);
    begin(has_rdma ? FARPAGE_HASH_FETCHING : FARPAGE_HASH_HYBRID);
    cr_assert_gt(rig_statistic(has_rdma ? "lookups_fetching" : "lookups_hybrid"), steps);
    finish();
}

Test(models, with_a_server_killed_under_4_plus_2)
{
    rig_open(6, "64M", "redundancy=4+2", "encrypt=on");
    begin(FARPAGE_HASH_AUTO);
    server_fixture_kill(&rig.servers[2]);
    in_threads(take_steps);
    cr_assert(rig_statistic("pages_rebuilt") > 0 && rig_statistic("lookups_hybrid") > 0);
    finish();
}
