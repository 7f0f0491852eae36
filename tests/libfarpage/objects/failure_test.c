#include "rig.h"

#include "base/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEYS = 4000,
    VALUE_BYTES = 64,
    SLAB_BYTES = 4 << 20,
};

static farpage_hash *table;

static int put(uint64_t key, size_t bytes)
{
    uint8_t value[PAGE_BYTES];
    fill(value, bytes, key + 1);
    return farpage_hash_put(table, &key, sizeof key, value, bytes);
}

static int get(uint64_t key)
{
    uint8_t value[PAGE_BYTES];
    size_t bytes;
    int status = farpage_hash_get(table, &key, sizeof key, value, sizeof value, &bytes);
    if (status == 0 && !holds(value, bytes, key + 1))
        cr_assert_fail("key %lu is wrong", key);
    return status;
}

/* The array pushes the table out of the writer's buffers too. */
static void store_table(enum farpage_hash_way way)
{
    farpage_array *array;
    uint8_t element[PAGE_BYTES];
    must(farpage_hash_create(rig.heap, way, &table));
    for (uint64_t key = 0; key < KEYS; key++)
        must(put(key, VALUE_BYTES));
    rig_evict_all();
    must(farpage_array_create(rig.heap, sizeof element, 512, &array));
    for (uint64_t i = 0; i < 512; i++) {
        fill(element, sizeof element, KEYS + i + 1);
        must(farpage_array_set(array, i, element));
    }
    rig_evict_all();
    farpage_array_destroy(array);
}

Test(failures, bad_arguments_are_named)
{
    farpage_heap *heap;
    cr_assert_eq(farpage_heap_open((const char *[]){"local-memory=lots", NULL}, &heap), -EINVAL);
    assert_error_has("'lots'");
    cr_assert_eq(farpage_heap_open((const char *[]){"memory=1G", NULL}, &heap), -EINVAL);
    assert_error_has("'memory=1G' is not a setting");
    setenv("FARPAGE_LOCAL_MEMORY", "20M", 1);
    const char *spellings[] = {"FARPAGE_LOCAL_MEMORY=32m", " --local-memory = 32 MiB ", NULL};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        must(farpage_heap_open((const char *[]){spellings[i], NULL}, &rig.heap));
        cr_assert_eq(rig_statistic("budget_bytes"), (spellings[i] ? 32 : 20) * MIB);
        farpage_heap_close(rig.heap);
    }

    farpage_pointer old;
    farpage_pointer fresh;
    farpage_scope *scope;
    farpage_array *array;
    const void *address;
    size_t size;
    rig_open(0, NULL, NULL, NULL);
    cr_assert_eq(farpage_object_create(rig.heap, SIZE_MAX, &old), -EFBIG);
    must(farpage_scope_open(rig.heap, &scope));
    must(farpage_object_create(rig.heap, 8, &old));
    must(farpage_object_destroy(rig.heap, old));
    must(farpage_object_create(rig.heap, 9, &fresh));
    for (int i = 0; i < 5; i++)
        must(farpage_scope_read(scope, fresh, &address));
    cr_assert_eq(farpage_scope_read(scope, old, &address), -EINVAL);
    cr_assert_eq(farpage_scope_read(scope, (farpage_pointer){0}, &address), -EINVAL);
    cr_assert_eq(farpage_object_destroy(rig.heap, old), -EINVAL);
    cr_assert(farpage_object_size(rig.heap, fresh, &size) == 0 && size == 9);
    farpage_scope_close(scope);

    cr_assert_eq(farpage_array_create(rig.heap, 8, UINT64_MAX, &array), -EFBIG);
    must(farpage_array_create(rig.heap, sizeof size, 10, &array));
    cr_assert_eq(farpage_array_get(array, 10, &size), -ERANGE);
    farpage_array_destroy(array);

    cr_assert_eq(farpage_hash_create(rig.heap, FARPAGE_HASH_FETCHING, &table), -ENOTSUP);
    must(farpage_hash_create(rig.heap, FARPAGE_HASH_AUTO, &table));
    must(farpage_hash_put(table, NULL, 0, "value", 5));
    cr_assert(farpage_hash_get(table, NULL, 0, NULL, 0, &size) == -ERANGE && size == 5);
    farpage_hash_destroy(table);
    rig_close();
}

Test(failures, scopes_that_hold_the_whole_budget_get_an_error)
{
    farpage_pointer object;
    farpage_scope *scope;
    void *address;
    rig_open(0, NULL, NULL, NULL);
    rig_leave_room(0);
    must(farpage_scope_open(rig.heap, &scope));
    must(farpage_object_create(rig.heap, 8 * MIB, &object));
    cr_assert_eq(farpage_scope_write(scope, object, &address), -ENOMEM);
    assert_error_has("release scopes");
    farpage_scope_release(rig.ballast);
    must(farpage_scope_write(scope, object, &address));
    farpage_scope_close(scope);
    rig_close();
}

Test(failures, a_full_server_loses_nothing_and_deleting_makes_room)
{
    uint64_t stored = 0;
    int status;
    rig_open(1, "8M", "spill-dir=none", NULL);
    must(farpage_hash_create(rig.heap, FARPAGE_HASH_AUTO, &table));
    while ((status = put(stored, PAGE_BYTES)) == 0)
        stored++;
    cr_assert_eq(status, -ENOSPC, "%s", farpage_last_error());
    assert_error_has("is full");
    cr_assert_gt(stored * PAGE_BYTES, 16 * MIB);
    for (uint64_t key = 0; key < stored; key++)
        must(get(key));
    for (uint64_t key = 0; key < stored / 2; key++)
        must(farpage_hash_delete(table, &key, sizeof key));
    for (uint64_t key = 0; key < stored / 4; key++)
        must(put(key, PAGE_BYTES));
    farpage_hash_destroy(table);
    rig_close();
}

Test(failures, changing_what_was_read_leaves_room_to_read_from_a_full_server)
{
    const uint64_t length = 32 * MIB / PAGE_BYTES;
    uint8_t element[PAGE_BYTES];
    farpage_array *array;
    uint64_t stored = 0;
    int status = 0;
    rig_open(1, "8M", "spill-dir=none", NULL);
    must(farpage_array_create(rig.heap, sizeof element, length, &array));
    for (; status == 0; stored += status == 0) {
        must(farpage_array_get(array, stored, element));
        fill(element, sizeof element, stored + 1);
        status = farpage_array_set(array, stored, element);
    }
    cr_assert_eq(status, -ENOSPC, "%s", farpage_last_error());
    for (uint64_t i = 0; i < stored; i++) {
        must(farpage_array_get(array, i, element));
        cr_assert(holds(element, sizeof element, i + 1));
    }
    farpage_array_destroy(array);
    rig_close();
}

enum {
    HUGE_BYTES = 6 << 20
};

static farpage_array *huge_elements;

static void get_huge_element(uint32_t thread)
{
    uint8_t *element = malloc(HUGE_BYTES);
    for (int i = 0; i < 4; i++) {
        must(farpage_array_get(huge_elements, thread, element));
        cr_assert(holds(element, HUGE_BYTES, thread + 1));
    }
    free(element);
}

static void *thaw_soon(void *server)
{
    clock_sleep(300 * MILLISECOND);
    server_fixture_thaw(server);
    return NULL;
}

Test(failures, copies_that_do_not_fit_together_take_turns_at_a_slow_server)
{
    static uint8_t element[HUGE_BYTES];
    pthread_t thawer;
    rig_open(1, "64M", NULL, NULL);
    must(farpage_array_create(rig.heap, sizeof element, THREADS, &huge_elements));
    for (uint32_t i = 0; i < THREADS; i++) {
        fill(element, sizeof element, i + 1);
        must(farpage_array_set(huge_elements, i, element));
    }
    rig_evict_all();
    server_fixture_freeze(&rig.servers[0]);
    cr_assert_eq(pthread_create(&thawer, NULL, thaw_soon, &rig.servers[0]), 0);
    in_threads(get_huge_element);
    pthread_join(thawer, NULL);
    farpage_array_destroy(huge_elements);
    rig_close();
}

Test(failures, the_disk_takes_what_a_full_server_cannot)
{
    if (farpage_heap_open((const char *[]){"spill-dir=/var/tmp", NULL}, &rig.heap) < 0)
        cr_skip_test("this machine has no disk");
    farpage_heap_close(rig.heap);
    rig_open(1, "8M", NULL, NULL);
    must(farpage_hash_create(rig.heap, FARPAGE_HASH_HYBRID, &table));
    for (uint64_t key = 0; key < (uint64_t)8 * KEYS; key++)
        must(put(key, 1000));
    for (uint64_t key = 0; key < (uint64_t)8 * KEYS; key += 7)
        must(get(key));
    uint64_t far;
    must(farpage_heap_statistic(rig.heap, "far_bytes", &far));
    cr_assert_gt(far, (uint64_t)4 * SLAB_BYTES);
    rig_close();
}

Test(failures, a_lost_server_is_an_error_and_what_is_local_stays)
{
    char name[ADDRESS_TEXT_BYTES];
    rig_open(1, "64M", "server-timeout=1s", "spill-dir=none");
    store_table(FARPAGE_HASH_HYBRID);
    must(get(1));
    server_fixture_kill(&rig.servers[0]);
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(get(2), -ETIMEDOUT, "%s", farpage_last_error());
        assert_error_has(address_format(&rig.servers[0].address, name));
    }
    int status;
    for (uint64_t key = KEYS; (status = put(key, PAGE_BYTES)) == 0; key++)
        cr_assert_lt(key, 3 * KEYS);
    cr_assert_lt(status, 0);
    assert_error_has(name);
    must(get(1));
    must(get(KEYS));
    farpage_hash_destroy(table);
    rig_close();
}

Test(failures, a_first_miss_survives_a_frozen_mirror)
{
    rig_open(2, "64M", "redundancy=mirror", "server-timeout=1s");
    store_table(FARPAGE_HASH_ONE_SIDED);
    server_fixture_freeze(&rig.servers[0]);
    for (uint64_t key = 0; key < 100; key++)
        must(get(key));
    server_fixture_thaw(&rig.servers[0]);
    farpage_hash_destroy(table);
    rig_close();
}

Test(failures, a_forked_child_gets_an_error_and_harms_nothing)
{
    farpage_pointer object;
    farpage_scope *scope;
    farpage_array *array;
    void *address;
    rig_open(1, "64M", NULL, NULL);
    store_table(FARPAGE_HASH_AUTO);
    must(farpage_array_create(rig.heap, sizeof object, 1, &array));
    must(farpage_object_create(rig.heap, 8, &object));
    must(farpage_scope_open(rig.heap, &scope));
    for (int i = 0; i < 5; i++)
        must(farpage_scope_write(scope, object, &address));

    pid_t child = fork();
    if (child == 0) {
        bool is_refused = farpage_scope_write(scope, object, &address) == -ECHILD &&
                          farpage_object_create(rig.heap, 8, &object) == -ECHILD &&
                          farpage_array_get(array, 0, &object) == -ECHILD && get(1) == -ECHILD &&
                          put(1, 1) == -ECHILD && strstr(farpage_last_error(), "fork");
        farpage_scope_close(scope);
        farpage_array_destroy(array);
        farpage_hash_destroy(table);
        farpage_heap_close(rig.heap);
        _exit(!is_refused);
    }
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    for (uint64_t key = 0; key < KEYS; key++)
        must(get(key));
    farpage_scope_close(scope);
    farpage_array_destroy(array);
    farpage_hash_destroy(table);
    rig_close();
}

/* Slabs are the server's only mappings that are left out of core dumps. It may change them. */
static void for_each_slab(const struct server_fixture *server, void (*visit)(uint8_t *slab))
{
    static uint8_t slab[SLAB_BYTES];
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/mem", server->pid);
    int memory = open(text, O_RDWR | O_CLOEXEC);
    snprintf(text, sizeof text, "/proc/%d/smaps", server->pid);
    FILE *maps = fopen(text, "re");
    cr_assert(memory >= 0 && maps);
    for (uint64_t start = 0, end = 0; fgets(text, sizeof text, maps);) {
        char *rest;
        uint64_t number = strtoull(text, &rest, 16);
        if (*rest == '-') {
            start = number;
            end = strtoull(rest + 1, NULL, 16);
        }
        for (; strstr(text, " dd ") && strstr(text, " hg ") && start + SLAB_BYTES <= end;
             start += SLAB_BYTES) {
            if (pread(memory, slab, SLAB_BYTES, (off_t)start) != SLAB_BYTES)
                continue;
            visit(slab);
            pwrite(memory, slab, SLAB_BYTES, (off_t)start);
        }
    }
    fclose(maps);
    close(memory);
}

static void spoil_fingerprints(uint8_t *slab)
{
    for (size_t at = 4; at < SLAB_BYTES; at += at % PAGE_BYTES < 240 ? 4 : PAGE_BYTES - 236)
        slab[at] ^= 1;
}

static void spoil_records(uint8_t *slab)
{
    for (size_t at = 0; at < SLAB_BYTES; at += 32)
        slab[at] ^= at % PAGE_BYTES >= 256;
}

Test(failures, wrong_bytes_are_an_error_or_are_rebuilt_and_never_hide_a_key)
{
    for (int variant = 0; variant < 8; variant++) {
        bool is_mirrored = variant & 4;
        rig_open(is_mirrored ? 2 : 1, "64M", is_mirrored ? "redundancy=mirror" : NULL, NULL);
        store_table(variant & 1 ? FARPAGE_HASH_HYBRID : FARPAGE_HASH_ONE_SIDED);
        server_fixture_freeze(&rig.servers[0]);
        for_each_slab(&rig.servers[0], variant & 2 ? spoil_fingerprints : spoil_records);
        server_fixture_thaw(&rig.servers[0]);
        for (uint64_t key = 0; key < (is_mirrored ? 400 : 10); key++)
            cr_assert_eq(get(key), is_mirrored ? 0 : -EBADMSG, "variant %d: %s", variant,
                         farpage_last_error());
        cr_assert(!is_mirrored || rig_statistic("pages_rebuilt") > 0);
        farpage_hash_destroy(table);
        rig_close();
    }
}

static const char marker[] = "a marker that no server should see";
static uint32_t markers_seen;

static void look_for_marker(uint8_t *slab)
{
    markers_seen += memmem(slab, SLAB_BYTES, marker, strlen(marker)) != NULL;
}

Test(secrecy, with_encryption_a_server_sees_neither_keys_nor_values)
{
    for (int encrypts = 0; encrypts < 2; encrypts++) {
        rig_open(1, "64M", encrypts ? "encrypt=on" : "encrypt=off", "compress=off");
        must(farpage_hash_create(rig.heap, FARPAGE_HASH_AUTO, &table));
        for (uint64_t i = 0; i < KEYS; i++) {
            static const size_t lengths[] = {50, 100, 1000, 4000};
            char text[4000] = "";
            snprintf(text, sizeof text, "%s %lu", marker, i);
            must(farpage_hash_put(table, text, lengths[i % 4], text, lengths[i / 4 % 4]));
        }
        rig_evict_all();
        markers_seen = 0;
        server_fixture_freeze(&rig.servers[0]);
        for_each_slab(&rig.servers[0], look_for_marker);
        server_fixture_thaw(&rig.servers[0]);
        cr_assert_eq(markers_seen > 0, !encrypts);
        farpage_hash_destroy(table);
        rig_close();
    }
}
