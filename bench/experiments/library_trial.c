/* One measurement for bench/library, as a line of JSON. Settings come from the variables. */
#include "../workload/splitmix.h"
#include "../workload/walk.h"
#include "base/clock.h"
#include "base/stop.h"
#include "base/units.h"

#include <err.h>
#include <farpage.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    VALUE_WORDS = 8,
    ZIPF_KEYS = 1 << 20,
    ZIPF_SLOTS = ZIPF_KEYS / 7 * 8,
    ZIPF_OPERATIONS = 500000,
    LOOKUPS_IN_A_ROUND = 1024,
    LOOKUP_ROUNDS = 9,
    LOCAL_OBJECTS = 1000,
    DEREFERENCE_ROUNDS = 100000,
    MANY_OBJECTS = 10000000,
};

struct value {
    uint64_t words[VALUE_WORDS];
};

static farpage_heap *heap;

static int check(int status)
{
    if (status < 0)
        errx(EXIT_FAILURE, "%s", farpage_last_error());
    return status;
}

static uint64_t statistic(const char *name)
{
    uint64_t value;
    check(farpage_heap_statistic(heap, name, &value));
    return value;
}

static struct value value_of(uint64_t key)
{
    struct value value;
    for (uint64_t i = 0; i < VALUE_WORDS; i++)
        value.words[i] = splitmix64(key * VALUE_WORDS + i + 1);
    return value;
}

static void verify(const struct value *found, uint64_t key)
{
    struct value expected = value_of(key);
    if (memcmp(found, &expected, sizeof expected) != 0)
        errx(EXIT_FAILURE, "the value of %" PRIu64 " is wrong", key);
}

static void far_put(farpage_hash *table, uint64_t key)
{
    struct value value = value_of(key);
    check(farpage_hash_put(table, &key, sizeof key, &value, sizeof value));
}

static void far_get(farpage_hash *table, uint64_t key)
{
    struct value value;
    size_t bytes;
    check(farpage_hash_get(table, &key, sizeof key, &value, sizeof value, &bytes));
    verify(&value, key);
}

/* Both directions, with every header. */
static uint64_t loopback_bytes(void)
{
    char text[32] = "";
    FILE *file = fopen("/sys/class/net/lo/statistics/rx_bytes", "re");
    if (!file || !fgets(text, sizeof text, file))
        err(EXIT_FAILURE, "the loopback device's statistics");
    fclose(file);
    return strtoull(text, NULL, 10);
}

struct slot {
    uint64_t key;
    struct value value;
};

/* The ordinary table at its best: open addressing, seven eighths full, and no two keys collide. */
static struct slot *slot_of(struct slot *slots, uint64_t key)
{
    return &slots[key * ZIPF_SLOTS / ZIPF_KEYS];
}

static void operate(farpage_hash *table, struct slot *slots, uint64_t key, bool puts)
{
    if (table)
        (puts ? far_put : far_get)(table, key);
    else if (puts)
        *slot_of(slots, key) = (struct slot){clock_now(), value_of(key)};
    else
        verify(&slot_of(slots, key)->value, key);
}

static void zipf(uint64_t put_percent)
{
    farpage_hash *table = NULL;
    struct slot *slots = heap ? NULL : must_have(calloc(1, ZIPF_SLOTS * sizeof *slots));
    if (heap)
        check(farpage_hash_create(heap, FARPAGE_HASH_AUTO, &table));
    for (uint64_t key = 0; key < ZIPF_KEYS; key++)
        operate(table, slots, key, true);

    struct walk walk;
    walk_start(&walk, &(struct workload){PATTERN_ZIPF, 1, ZIPF_KEYS, 1, 1}, 0);
    uint64_t start = 0;
    uint64_t bytes = 0;
    for (int64_t i = -ZIPF_OPERATIONS; i < ZIPF_OPERATIONS; i++) {
        if (i == 0) {
            bytes = loopback_bytes();
            start = clock_now();
        }
        operate(table, slots, walk_next(&walk), splitmix64((uint64_t)i) % 100 < put_percent);
    }
    printf("{\"operations/s\": %f, \"bytes/operation\": %f}\n",
           ZIPF_OPERATIONS * 1e9 / (double)(clock_now() - start),
           (double)(loopback_bytes() - bytes) / ZIPF_OPERATIONS);
    farpage_hash_destroy(table);
    free(slots);
}

/* Has a scope take all of the budget for a moment. */
static void evict_all(void)
{
    farpage_pointer objects[64];
    farpage_scope *scope;
    size_t count = 0;
    void *address;
    check(farpage_scope_open(heap, &scope));
    uint64_t bytes = statistic("budget_bytes") / (COUNT_OF(objects) - 1);
    while (farpage_object_create(heap, bytes, &objects[count]) == 0 &&
           farpage_scope_write(scope, objects[count++], &address) == 0)
        continue;
    farpage_scope_close(scope);
    while (count-- > 0)
        check(farpage_object_destroy(heap, objects[count]));
}

/* No key is asked for twice, so each lookup misses. The ways take turns. */
static void ways(uint64_t unused)
{
    static const char *const names[] = {"default", "one-sided", "hybrid", "fetching"};
    farpage_hash *tables[COUNT_OF(names)];
    size_t count = 0;
    (void)unused;
    while (count < COUNT_OF(names) &&
           farpage_hash_create(heap, (enum farpage_hash_way)count, &tables[count]) == 0)
        count++;
    for (uint64_t key = 0; key < count * LOOKUPS_IN_A_ROUND * LOOKUP_ROUNDS; key++)
        far_put(tables[key % count], key / count);
    evict_all();

    for (uint64_t turn = 0; turn < count * LOOKUP_ROUNDS; turn++) {
        uint64_t round = turn / count;
        uint64_t way = (turn + round) % count;
        uint64_t trips = statistic("lookup_round_trips");
        uint64_t start = clock_now();
        for (uint64_t i = 0; i < LOOKUPS_IN_A_ROUND; i++)
            far_get(tables[way], round * LOOKUPS_IN_A_ROUND + i);
        printf("{\"way\": \"%s\", \"lookups/s\": %f, \"round trips\": %f}\n", names[way],
               LOOKUPS_IN_A_ROUND * 1e9 / (double)(clock_now() - start),
               (double)(statistic("lookup_round_trips") - trips) / LOOKUPS_IN_A_ROUND);
    }
    while (count-- > 0)
        farpage_hash_destroy(tables[count]);
}

static uint64_t work_on(uint64_t *words, uint64_t first, uint64_t count, bool fills)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; fills && i < count; i++)
        words[i] = splitmix64(first + i);
    for (uint64_t i = 0; i < count; i++)
        sum += words[i];
    return sum;
}

static uint64_t pass(farpage_array *array, uint64_t length, bool fills)
{
    farpage_array_iterator *iterator;
    uint64_t sum = 0;
    void *run;
    check(
        farpage_array_iterator_open(array, 0, length, fills ? FARPAGE_ARRAY_WRITE : 0, &iterator));
    for (uint64_t at = 0, count;
         (count = (uint64_t)check(farpage_array_iterator_next(iterator, &run))); at += count)
        sum += work_on(run, at, count, fills);
    farpage_array_iterator_close(iterator);
    return sum;
}

/* After a pass to write and one to settle, it says so on stderr and waits for the end of stdin. */
static void scan(uint64_t mebibytes)
{
    uint64_t length = mebibytes * MIB / sizeof(uint64_t);
    farpage_array *array = NULL;
    uint64_t *words = heap ? NULL : must_have(calloc(1, mebibytes * MIB));
    if (heap)
        check(farpage_array_create(heap, sizeof *words, length, &array));
    uint64_t sum = 0;
    uint64_t start = 0;
    uint64_t fetched = 0;
    for (int i = 0; i < 4; i++) {
        if (i == 2) {
            warnx("ready");
            getchar();
            fetched = heap ? statistic("bytes_fetched") : 0;
            start = clock_now();
        }
        uint64_t found = words ? work_on(words, 0, length, i == 0) : pass(array, length, i == 0);
        if (i > 0 && found != sum)
            errx(EXIT_FAILURE, "a pass has the wrong sum");
        sum = found;
    }
    printf("{\"MiB/s\": %f", 2e9 * (double)mebibytes / (double)(clock_now() - start));
    if (heap)
        printf(", \"MiB fetched\": %" PRIu64, (statistic("bytes_fetched") - fetched) / MIB);
    puts("}");
    farpage_array_destroy(array);
    free(words);
}

static void dereference(uint64_t unused)
{
    static farpage_pointer objects[LOCAL_OBJECTS];
    static const uint64_t *volatile plain[LOCAL_OBJECTS];
    farpage_scope *scope;
    const void *address;
    (void)unused;
    check(farpage_scope_open(heap, &scope));
    for (size_t i = 0; i < LOCAL_OBJECTS; i++) {
        check(farpage_object_create(heap, sizeof(struct value), &objects[i]));
        plain[i] = must_have(calloc(1, sizeof(struct value)));
    }
    uint64_t sum = 0;
    uint64_t start = clock_now();
    for (int round = 0; round < DEREFERENCE_ROUNDS; round++)
        for (size_t i = 0; i < LOCAL_OBJECTS; i++)
            sum += *plain[i];
    uint64_t middle = clock_now();
    for (int round = 0; round < DEREFERENCE_ROUNDS; round++) {
        for (size_t i = 0; i < LOCAL_OBJECTS; i++) {
            check(farpage_scope_read(scope, objects[i], &address));
            sum += *(const uint64_t *)address;
            farpage_scope_release(scope);
        }
    }
    double count = (double)DEREFERENCE_ROUNDS * LOCAL_OBJECTS;
    printf("{\"plain ns\": %f, \"far ns\": %f}\n", (double)(middle - start) / count,
           (double)(clock_now() - middle) / count);
    farpage_scope_close(scope);
    if (sum != 0)
        errx(EXIT_FAILURE, "an object is not zeros");
}

/* The objects hold the pointers to one another, so that all the memory is the library's. */
static void many_objects(uint64_t unused)
{
    farpage_pointer last = {0};
    farpage_scope *scope;
    (void)unused;
    check(farpage_scope_open(heap, &scope));
    for (uint64_t i = 0; i < MANY_OBJECTS; i++, farpage_scope_release(scope)) {
        struct value value = value_of(i);
        void *address;
        value.words[0] = last.bits;
        check(farpage_object_create(heap, sizeof value, &last));
        check(farpage_scope_write(scope, last, &address));
        memcpy(address, &value, sizeof value);
    }
    for (uint64_t i = MANY_OBJECTS; i-- > MANY_OBJECTS / 4 * 3; farpage_scope_release(scope)) {
        const void *address;
        check(farpage_scope_read(scope, last, &address));
        struct value value = *(const struct value *)address;
        last.bits = value.words[0];
        value.words[0] = value_of(i).words[0];
        verify(&value, i);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"peak resident MiB\": %f, \"far MiB\": %" PRIu64 "}\n", (double)usage.ru_maxrss / KIB,
           statistic("far_bytes") / MIB);
    farpage_scope_close(scope);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(uint64_t number);
    } trials[] = {{"zipf", zipf},
                  {"ways", ways},
                  {"scan", scan},
                  {"dereference", dereference},
                  {"many-objects", many_objects}};
    for (size_t i = 0; argc == 4 && i < COUNT_OF(trials); i++) {
        if (strcmp(argv[2], trials[i].name) != 0)
            continue;
        if (strcmp(argv[1], "paged") != 0)
            check(farpage_heap_open(NULL, &heap));
        trials[i].run(strtoull(argv[3], NULL, 10));
        farpage_heap_close(heap);
        return EXIT_SUCCESS;
    }
    errx(EXIT_FAILURE, "this is run by bench/library");
}
