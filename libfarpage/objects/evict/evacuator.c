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
    struct object_writer object_writer;
    struct sweeper sweeper;
    uint64_t step;
    uint32_t entries_at_trim;
    atomic_bool is_stopping;
    pthread_t thread;
};

static void take_step(struct evacuator *evacuator, bool forced)
{
    struct farpage_heap *heap = evacuator->object_writer.heap;
    uint64_t step = evacuator->step++ % STEPS;
    uint64_t count = heap->objects.count;
    for (uint64_t id = count * step / STEPS; id < count * (step + 1) / STEPS; id++)
        sweeper_visit(&evacuator->sweeper, (uint32_t)id, forced);

    SCOPED_MUTEX(&heap->tables_lock);
    struct farpage_hash *table;
    LIST_FOREACH (table, &heap->tables, link)
        table_sweep(table, &evacuator->object_writer, HASH_SPACE / STEPS * step,
                    HASH_SPACE / STEPS * (step + 1), forced);
}

static void refuse(struct object_writer *object_writer, int64_t immovable)
{
    struct heap_budget *budget = &object_writer->heap->budget;
    struct error crowded;
    error_set(&crowded, -ENOMEM,
              "nothing more can leave the budget of %s: scopes and bookkeeping hold it; release "
              "scopes sooner, or raise local-memory",
              SIZE_TEXT(budget->limit));
    heap_budget_refuse(budget, immovable, object_writer->failure ? object_writer->failure : -ENOMEM,
                       object_writer->failure ? &object_writer->error : &crowded);
}

/* Entries take over the budget of cells, whose memory malloc would otherwise keep. */
static void trim_if_due(struct evacuator *evacuator)
{
    uint32_t entries = evacuator->object_writer.heap->objects.count;
    if (entries - evacuator->entries_at_trim >= ENTRIES_BETWEEN_TRIMS) {
        evacuator->entries_at_trim = entries;
        malloc_trim(0);
    }
}

static void make_room(struct evacuator *evacuator)
{
    struct object_writer *object_writer = &evacuator->object_writer;
    struct sweeper *sweeper = &evacuator->sweeper;
    struct farpage_heap *heap = object_writer->heap;
    object_writer_try_again(object_writer);
    uint64_t freed = object_writer->freed_bytes;
    int64_t used = heap_budget_settled(&heap->budget);
    heap->objects.reprieved_bytes = 0;
    for (uint32_t fruitless = 0;
         heap_budget_excess(&heap->budget) > 0 && !evacuator->is_stopping;) {
        uint32_t shed = objects_next_shed(&heap->objects);
        if (shed)
            sweeper_visit(sweeper, shed, true);
        else
            take_step(evacuator, ++fruitless > PATIENT_STEPS);

        bool is_last_chance = fruitless == PATIENT_STEPS + STEPS;
        if (is_last_chance || (int64_t)sweeper->leaving_bytes >= heap_budget_excess(&heap->budget))
            sweeper_flush(sweeper);
        if (object_writer->freed_bytes > freed) {
            freed = object_writer->freed_bytes;
            used = heap_budget_settled(&heap->budget);
            fruitless = 0;
            heap_budget_announce(&heap->budget);
            trim_if_due(evacuator);
            packer_compact(&sweeper->packer);
            object_writer_maintain(object_writer);
        } else if (is_last_chance) {
            /* What has come in since the search began, or was only busy, may yet leave. */
            refuse(object_writer,
                   used - (object_writer->failure ? 0 : heap->objects.reprieved_bytes));
            /* Those who wait for a slow fetch wake it again at once. */
            if (heap->budget.arriving > 0)
                clock_sleep(MILLISECOND);
            break;
        }
    }
    sweeper_flush(sweeper);
}

static void *run(void *argument)
{
    struct evacuator *evacuator = argument;
    struct object_writer *object_writer = &evacuator->object_writer;
    struct heap_budget *budget = &object_writer->heap->budget;
    while (!evacuator->is_stopping) {
        if (eventfd_read(budget->wakeup, &(eventfd_t){0}) == 0) {
            make_room(evacuator);
            /* Those who still wait wake it again, now that it will be heard. */
            budget->was_woken = false;
            heap_budget_announce(budget);
        }
        bool has_more = packer_compact(&evacuator->sweeper.packer);
        has_more |= object_writer_maintain(object_writer);
        if (object_writer->is_final)
            poll(&(struct pollfd){.fd = budget->wakeup, .events = POLLIN}, 1, PATIENCE_TICK_MS);
        else if (!has_more)
            writer_wait(object_writer->writer, budget->wakeup, PATIENCE_TICK_MS);
    }
    return NULL;
}

static void dismantle(struct evacuator *evacuator)
{
    if (evacuator->object_writer.fetcher)
        fetch_context_return(evacuator->object_writer.fetcher);
    if (evacuator->object_writer.writer)
        writer_close(evacuator->object_writer.writer);
    free(evacuator);
}

int evacuator_start(struct farpage_heap *heap, struct evacuator **started, struct error *error)
{
    struct evacuator *evacuator = calloc(1, sizeof *evacuator);
    if (!evacuator)
        return out_of_memory(error);
    struct object_writer *object_writer = evacuator->sweeper.packer.object_writer =
        &evacuator->object_writer;
    object_writer->heap = heap;
    int status = writer_open(heap->store, &object_writer->writer, error);
    if (status == 0) {
        heap_budget_force(&heap->budget, writer_footprint(object_writer->writer));
        status = fetch_context_borrow(heap, &object_writer->fetcher, error);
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
    eventfd_write(evacuator->object_writer.heap->budget.wakeup, 1);
    pthread_join(evacuator->thread, NULL);
    dismantle(evacuator);
}
