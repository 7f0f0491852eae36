#include "rig.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>

#define PATIENCE (120 * SECOND)

struct rig rig;

void rig_open(uint32_t servers, const char *capacity, const char *setting, const char *other)
{
    char list[MOST_SERVERS * ADDRESS_TEXT_BYTES] = "servers=";
    rig = (struct rig){.server_count = servers};
    for (uint32_t i = 0; i < servers; i++) {
        char name[ADDRESS_TEXT_BYTES];
        server_fixture_start(&rig.servers[i], capacity);
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s://%s", i ? "," : "",
                 server_fixture_rdma_host() ? "rdma" : "tcp",
                 address_format(&rig.servers[i].address, name));
    }
    const char *settings[] = {"local-memory=16M", "log=quiet", list, setting, other, NULL};
    must(farpage_heap_open(settings, &rig.heap));
}

void rig_close(void)
{
    farpage_scope_close(rig.ballast);
    farpage_heap_close(rig.heap);
    for (uint32_t i = 0; i < rig.server_count; i++)
        server_fixture_stop(&rig.servers[i]);
}

uint64_t rig_statistic(const char *name)
{
    uint64_t value = 0;
    must(farpage_heap_statistic(rig.heap, name, &value));
    return value;
}

void rig_await_at_most(const char *name, uint64_t most)
{
    for (uint64_t start = clock_now(); rig_statistic(name) > most; clock_sleep(10 * MILLISECOND))
        cr_assert_lt(clock_now() - start, PATIENCE, "%s stays at %lu", name, rig_statistic(name));
}

static int hold_more(farpage_scope *scope, uint64_t bytes, farpage_pointer *object)
{
    const void *address;
    *object = (farpage_pointer){0};
    int status = farpage_object_create(rig.heap, bytes, object);
    return status < 0 ? status : farpage_scope_read(scope, *object, &address);
}

void rig_leave_room(uint64_t bytes)
{
    /* The evacuator keeps a sixteenth free, and each thread's buffers come out of the rest. */
    uint64_t buffers = (THREADS + 1) * (rig.server_count > 1 ? 768 : 400) * KIB;
    uint64_t held = 15 * MIB - rig_statistic("local_bytes") - buffers - bytes;
    farpage_pointer object;
    must(farpage_scope_open(rig.heap, &rig.ballast));
    for (int half = 0; half < 2; half++)
        must(hold_more(rig.ballast, held / 2, &object));
}

void rig_evict_all(void)
{
    farpage_pointer objects[64];
    farpage_scope *scope;
    size_t count = 0;
    must(farpage_scope_open(rig.heap, &scope));
    while (hold_more(scope, 512 * KIB, &objects[count++]) == 0)
        continue;
    farpage_scope_close(scope);
    while (count-- > 0)
        farpage_object_destroy(rig.heap, objects[count]);
}

struct runner {
    void (*run)(uint32_t thread);
    uint32_t number;
    pthread_t thread;
};

static void *start(void *argument)
{
    const struct runner *runner = argument;
    runner->run(runner->number);
    return NULL;
}

void in_threads(void (*run)(uint32_t thread))
{
    struct runner runners[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        runners[i] = (struct runner){.run = run, .number = i};
        cr_assert_eq(pthread_create(&runners[i].thread, NULL, start, &runners[i]), 0);
    }
    for (uint32_t i = 0; i < THREADS; i++)
        pthread_join(runners[i].thread, NULL);
}

static uint64_t word_at(uint64_t seed, size_t offset)
{
    uint64_t word = (seed + offset * UINT64_C(0x632be59bd9b4e019)) * UINT64_C(0x9e3779b97f4a7c15);
    return seed ? (word ^ word >> 29) * UINT64_C(0xbf58476d1ce4e5b9) ^ word >> 40 : 0;
}

void fill(void *bytes, size_t length, uint64_t seed)
{
    for (size_t at = 0; at < length; at += sizeof seed) {
        uint64_t word = word_at(seed, at);
        memcpy((uint8_t *)bytes + at, &word, min_u64(length - at, sizeof word));
    }
}

bool holds(const void *bytes, size_t length, uint64_t seed)
{
    for (size_t at = 0; at < length; at += sizeof seed) {
        uint64_t word = word_at(seed, at);
        if (memcmp((const uint8_t *)bytes + at, &word, min_u64(length - at, sizeof word)) != 0)
            return false;
    }
    return true;
}
