/* One clock hand goes round the objects and all tables together, so that they compete by heat. */
#include "objects/evict/evacuator.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "objects/evict/sweeper.h"
#include "objects/table/table.h"

#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    STEPS = 1024,
    /* What is still warm after so many turns is being used all the time, but must leave too. */
    PATIENT_STEPS = 4 * STEPS,
    ENTRIES_BETWEEN_TRIMS = 4 * MIB / sizeof(uint64_t),
};

struct evacuator {
    struct shipper shipper;
    struct sweeper sweeper;
    uint64_t step;
    uint32_t entries_at_trim;
    atomic_bool is_stopping;
    pthread_t thread;
};

static void take_step(struct evacuator *evacuator, bool ruthless)
{
    struct farpage_heap *heap = evacuator->shipper.heap;
    uint64_t step = evacuator->step++ % STEPS;
    uint64_t count = heap->objects.count;
    for (uint64_t id = count * step / STEPS; id < count * (step + 1) / STEPS; id++)
        sweeper_visit(&evacuator->sweeper, (uint32_t)id, ruthless);

    pthread_mutex_lock(&heap->tables_lock);
    struct farpage_hash *table;
    LIST_FOREACH (table, &heap->tables, link)
        table_sweep(table, &evacuator->shipper, HASH_SPACE / STEPS * step,
                    HASH_SPACE / STEPS * (step + 1), ruthless);
    pthread_mutex_unlock(&heap->tables_lock);
}

static void refuse(struct shipper *shipper, int64_t immovable)
{
    struct allowance *allowance = &shipper->heap->allowance;
    char size[QUANTITY_TEXT_BYTES];
    struct error crowded;
    error_set(&crowded, -ENOMEM,
              "nothing more can leave the budget of %s: scopes and bookkeeping hold it; release "
              "scopes sooner, or raise local-memory",
              size_format(allowance->limit, size));
    allowance_refuse(allowance, immovable, shipper->failure ? shipper->failure : -ENOMEM,
                     shipper->failure ? &shipper->error : &crowded);
}

/* Entries take over the budget of cells, whose memory malloc would otherwise keep. */
static void trim_if_due(struct evacuator *evacuator)
{
    uint32_t entries = evacuator->shipper.heap->objects.count;
    if (entries - evacuator->entries_at_trim >= ENTRIES_BETWEEN_TRIMS) {
        evacuator->entries_at_trim = entries;
        malloc_trim(0);
    }
}

static void make_room(struct evacuator *evacuator)
{
    struct shipper *shipper = &evacuator->shipper;
    struct sweeper *sweeper = &evacuator->sweeper;
    struct farpage_heap *heap = shipper->heap;
    shipper_try_again(shipper);
    uint64_t freed = shipper->freed_bytes;
    int64_t used = allowance_settled(&heap->allowance);
    heap->objects.reprieved_bytes = 0;
    for (uint32_t fruitless = 0;
         allowance_excess(&heap->allowance) > 0 && !evacuator->is_stopping;) {
        uint32_t shed = objects_next_shed(&heap->objects);
        if (shed)
            sweeper_visit(sweeper, shed, true);
        else
            take_step(evacuator, ++fruitless > PATIENT_STEPS);

        bool is_last_chance = fruitless == PATIENT_STEPS + STEPS;
        if (is_last_chance || (int64_t)sweeper->leaving_bytes >= allowance_excess(&heap->allowance))
            sweeper_flush(sweeper);
        if (shipper->freed_bytes > freed) {
            freed = shipper->freed_bytes;
            used = allowance_settled(&heap->allowance);
            fruitless = 0;
            allowance_announce(&heap->allowance);
            trim_if_due(evacuator);
            packer_compact(&sweeper->packer);
            shipper_tend(shipper);
        } else if (is_last_chance) {
            /* What has come in since the search began, or was only busy, may yet leave. */
            refuse(shipper, used - (shipper->failure ? 0 : heap->objects.reprieved_bytes));
            /* Those who wait for a slow fetch ring again at once. */
            if (heap->allowance.arriving > 0)
                clock_sleep(MILLISECOND);
            break;
        }
    }
    sweeper_flush(sweeper);
}

static void *run(void *argument)
{
    struct evacuator *evacuator = argument;
    struct shipper *shipper = &evacuator->shipper;
    struct allowance *allowance = &shipper->heap->allowance;
    while (!evacuator->is_stopping) {
        if (eventfd_read(allowance->bell, &(eventfd_t){0}) == 0) {
            make_room(evacuator);
            /* Those who still wait ring again, now that it will be heard. */
            allowance->has_rung = false;
            allowance_announce(allowance);
        }
        bool has_more = packer_compact(&evacuator->sweeper.packer);
        has_more |= shipper_tend(shipper);
        if (shipper->is_final)
            poll(&(struct pollfd){.fd = allowance->bell, .events = POLLIN}, 1, PATIENCE_TICK_MS);
        else if (!has_more)
            writer_wait(shipper->writer, allowance->bell, PATIENCE_TICK_MS);
    }
    return NULL;
}

static void dismantle(struct evacuator *evacuator)
{
    if (evacuator->shipper.courier)
        courier_return(evacuator->shipper.courier);
    if (evacuator->shipper.writer)
        writer_close(evacuator->shipper.writer);
    free(evacuator);
}

int evacuator_start(struct farpage_heap *heap, struct evacuator **started, struct error *error)
{
    struct evacuator *evacuator = calloc(1, sizeof *evacuator);
    if (!evacuator)
        return out_of_memory(error);
    struct shipper *shipper = evacuator->sweeper.packer.shipper = &evacuator->shipper;
    shipper->heap = heap;
    int status = writer_open(heap->store, &shipper->writer, error);
    if (status == 0) {
        allowance_force(&heap->allowance, writer_footprint(shipper->writer));
        status = courier_borrow(heap, &shipper->courier, error);
    }
    if (status == 0 && (status = -pthread_create(&evacuator->thread, NULL, run, evacuator)) < 0)
        error_set(error, status, "cannot start a thread: %s", strerror(-status));
    if (status < 0)
        dismantle(evacuator);
    else
        *started = evacuator;
    return status;
}

void evacuator_stop(struct evacuator *evacuator)
{
    evacuator->is_stopping = true;
    eventfd_write(evacuator->shipper.heap->allowance.bell, 1);
    pthread_join(evacuator->thread, NULL);
    dismantle(evacuator);
}
