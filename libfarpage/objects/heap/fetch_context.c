#include "base/clock.h"
#include "objects/heap/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
    WINDOWS = 2,
    WINDOW_PAGES = 32,
};

int couriers_init(struct couriers *couriers)
{
    pthread_mutex_init(&couriers->lock, NULL);
    pthread_cond_init(&couriers->returned, NULL);
    return getentropy(couriers->key, sizeof couriers->key) == 0 ? 0 : -errno;
}

static void close_reader(struct courier *courier)
{
    if (!courier->reader)
        return;
    allowance_give(&courier->heap->allowance, reader_footprint(courier->reader));
    reader_close(courier->reader);
    courier->reader = NULL;
}

void couriers_destroy(struct couriers *couriers)
{
    for (struct courier *courier = couriers->idle, *next; courier; courier = next) {
        next = courier->next;
        close_reader(courier);
        cipher_close(courier->cipher);
        free(courier);
    }
}

static struct courier *create(struct farpage_heap *heap)
{
    struct courier *courier = calloc(1, sizeof *courier);
    struct cipher *cipher = courier ? cipher_open(heap->couriers.key) : NULL;
    if (!cipher) {
        free(courier);
        return NULL;
    }
    courier->heap = heap;
    courier->cipher = cipher;
    courier->idle.never_pins = true; /* It runs on the program's threads. */
    heap->couriers.count++;
    return courier;
}

/* Their buffers come out of the budget, so a small one has few. One is the evacuator's. */
static uint64_t most_couriers(const struct farpage_heap *heap)
{
    return min_u64(heap->allowance.limit / (4 * MIB), MOST_COURIERS);
}

int courier_borrow(struct farpage_heap *heap, struct courier **borrowed, struct error *error)
{
    struct couriers *couriers = &heap->couriers;
    pthread_mutex_lock(&couriers->lock);
    while (!couriers->idle && couriers->count >= most_couriers(heap))
        pthread_cond_wait(&couriers->returned, &couriers->lock);
    *borrowed = couriers->idle ? couriers->idle : create(heap);
    if (couriers->idle)
        couriers->idle = couriers->idle->next;
    pthread_mutex_unlock(&couriers->lock);
    return *borrowed ? 0 : out_of_memory(error);
}

void courier_return(struct courier *courier)
{
    struct couriers *couriers = &courier->heap->couriers;
    pthread_mutex_lock(&couriers->lock);
    courier->next = couriers->idle;
    couriers->idle = courier;
    pthread_cond_signal(&couriers->returned);
    pthread_mutex_unlock(&couriers->lock);
}

int courier_prepare(struct courier *courier, struct error *error)
{
    if (courier->reader)
        return 0;
    struct reader_size size = {EXCERPTS_AT_ONCE, WINDOWS, WINDOW_PAGES};
    int status = reader_open(courier->heap->store, size, &courier->reader, error);
    if (status == 0)
        allowance_force(&courier->heap->allowance, reader_footprint(courier->reader));
    return status;
}

/* One call's progress. */
struct round {
    struct courier *courier;
    bool wants_excerpts;
    const struct errand *next;
    const struct errand *end;
    uint32_t fetches_out;
    const struct errand *first_of[EXCERPTS_AT_ONCE + WINDOWS]; /* By fetch. */
};

static bool start_next(struct round *round)
{
    for (; round->next < round->end && round->next->slot == NO_SLOT; round->next++)
        memset(round->next->to, 0, round->next->length);
    if (round->next == round->end)
        return false;
    struct reader *reader = round->courier->reader;
    struct fetch *fetch =
        reader_acquire(reader, !round->wants_excerpts && round->end - round->next > 1);
    if (!fetch)
        return false;

    round->first_of[fetch->index] = round->next;
    if (round->wants_excerpts) {
        fetch->excerpt_offset = round->next->offset;
        fetch->excerpt_length = round->next->length;
    }
    while (fetch->count < fetch->capacity && round->next < round->end &&
           round->next->slot != NO_SLOT)
        fetch->slots[fetch->count++] = round->next++->slot;
    round->courier->heap->counters.bytes_fetched +=
        round->wants_excerpts ? fetch->excerpt_length : fetch->count * PAGE_BYTES;
    reader_start(reader, fetch);
    round->fetches_out++;
    return true;
}

static int deliver(struct round *round, struct fetch *fetch, struct error *error)
{
    struct reader *reader = round->courier->reader;
    const struct errand *errand = round->first_of[fetch->index];
    if (round->wants_excerpts) {
        memcpy(errand->to, reader_excerpt(reader, fetch), errand->length);
    } else {
        const uint8_t *pages;
        int status = reader_decode(reader, fetch, &pages, error);
        if (status < 0)
            return status == -EAGAIN ? 0 : status;
        for (uint32_t i = 0; i < fetch->count; i++, errand++)
            memcpy(errand->to, pages + i * PAGE_BYTES + errand->offset, errand->length);
    }
    reader_release(reader, fetch);
    round->fetches_out--;
    return 0;
}

static int run(struct round *round, struct error *error)
{
    struct courier *courier = round->courier;
    int status = courier_prepare(courier, error);
    idle_note_work(&courier->idle);
    while (status == 0) {
        while (start_next(round))
            continue;
        if (round->fetches_out == 0 && round->next == round->end)
            return 0;
        struct fetch *arrived;
        status = reader_reap(courier->reader, &arrived, error);
        if (arrived)
            idle_note_work(&courier->idle);
        else if (status == 0 && !idle_keep_polling(&courier->idle))
            reader_wait(courier->reader, -1, PATIENCE_TICK_MS);
        for (struct fetch *next; status == 0 && arrived; arrived = next) {
            next = arrived->next;
            status = deliver(round, arrived, error);
        }
    }
    close_reader(courier);
    return status;
}

int courier_read_pages(struct courier *courier, const struct errand *errands, size_t count,
                       struct error *error)
{
    return run(&(struct round){courier, false, errands, errands + count, 0, {0}}, error);
}

int courier_read_excerpts(struct courier *courier, const struct errand *errands, size_t count,
                          struct error *error)
{
    return run(&(struct round){courier, true, errands, errands + count, 0, {0}}, error);
}
