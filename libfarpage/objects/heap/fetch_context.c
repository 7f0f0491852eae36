#include "base/clock.h"
#include "objects/heap/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
    WINDOWS = 2,
    WINDOW_PAGES = 32,
};

int fetch_contexts_init(struct fetch_contexts *contexts)
{
    pthread_cond_init(&contexts->returned, NULL);
    return getentropy(contexts->key, sizeof contexts->key) == 0 ? 0 : -errno;
}

static void close_reader(struct fetch_context *fetcher)
{
    if (!fetcher->reader)
        return;
    heap_budget_give(&fetcher->heap->budget, reader_footprint(fetcher->reader));
    reader_close(fetcher->reader);
    fetcher->reader = NULL;
}

void fetch_contexts_destroy(struct fetch_contexts *contexts)
{
    for (struct fetch_context *fetcher = contexts->idle, *next; fetcher; fetcher = next) {
        next = fetcher->next;
        close_reader(fetcher);
        EVP_CIPHER_CTX_free(fetcher->cipher);
        free(fetcher);
    }
}

static struct fetch_context *create(struct farpage_heap *heap)
{
    struct fetch_context *fetcher = calloc(1, sizeof *fetcher);
    EVP_CIPHER_CTX *cipher = fetcher ? cipher_open(heap->fetch_contexts.key) : NULL;
    if (!cipher) {
        free(fetcher);
        return NULL;
    }
    fetcher->heap = heap;
    fetcher->cipher = cipher;
    fetcher->idle.never_pins = true; /* It runs on the program's threads. */
    heap->fetch_contexts.count++;
    return fetcher;
}

/* Their buffers come out of the budget, so a small one has few. One is the evacuator's. */
static uint64_t most_fetch_contexts(const struct farpage_heap *heap)
{
    return min_u64(heap->budget.limit / (4 * MIB), MOST_FETCH_CONTEXTS);
}

int fetch_context_borrow(struct farpage_heap *heap, struct fetch_context **borrowed,
                         struct error *error)
{
    struct fetch_contexts *contexts = &heap->fetch_contexts;
    SCOPED_MUTEX(&contexts->lock);
    while (!contexts->idle && contexts->count >= most_fetch_contexts(heap))
        mutex_wait(&contexts->lock, &contexts->returned);
    *borrowed = contexts->idle ? contexts->idle : create(heap);
    if (contexts->idle)
        contexts->idle = contexts->idle->next;
    return *borrowed ? 0 : out_of_memory(error);
}

void fetch_context_return(struct fetch_context *fetcher)
{
    struct fetch_contexts *contexts = &fetcher->heap->fetch_contexts;
    SCOPED_MUTEX(&contexts->lock);
    fetcher->next = contexts->idle;
    contexts->idle = fetcher;
    pthread_cond_signal(&contexts->returned);
}

int fetch_context_prepare(struct fetch_context *fetcher, struct error *error)
{
    if (fetcher->reader)
        return 0;
    struct reader_size size = {EXCERPTS_AT_ONCE, WINDOWS, WINDOW_PAGES};
    int status = reader_open(fetcher->heap->store, size, &fetcher->reader, error);
    if (status == 0)
        heap_budget_force(&fetcher->heap->budget, reader_footprint(fetcher->reader));
    return status;
}

/* One call's progress. */
struct round {
    struct fetch_context *fetcher;
    bool wants_excerpts;
    const struct fetch_request *next;
    const struct fetch_request *end;
    uint32_t fetches_out;
    const struct fetch_request *first_of[EXCERPTS_AT_ONCE + WINDOWS]; /* By fetch. */
};

static bool start_next(struct round *round)
{
    for (; round->next < round->end && round->next->slot == NO_SLOT; round->next++)
        memset(round->next->to, 0, round->next->length);
    if (round->next == round->end)
        return false;
    struct reader *reader = round->fetcher->reader;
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
    round->fetcher->heap->counters.bytes_fetched +=
        round->wants_excerpts ? fetch->excerpt_length : fetch->count * PAGE_BYTES;
    reader_start(reader, fetch);
    round->fetches_out++;
    return true;
}

static int deliver(struct round *round, struct fetch *fetch, struct error *error)
{
    struct reader *reader = round->fetcher->reader;
    const struct fetch_request *request = round->first_of[fetch->index];
    if (round->wants_excerpts) {
        memcpy(request->to, reader_excerpt(reader, fetch), request->length);
    } else {
        const uint8_t *pages;
        int status = reader_decode(reader, fetch, &pages, error);
        if (status < 0)
            return status == -EAGAIN ? 0 : status;
        for (uint32_t i = 0; i < fetch->count; i++, request++)
            memcpy(request->to, pages + i * PAGE_BYTES + request->offset, request->length);
    }
    reader_release(reader, fetch);
    round->fetches_out--;
    return 0;
}

int fetch_context_read(struct fetch_context *fetcher, enum fetch_unit unit,
                       const struct fetch_request *requests, size_t count, struct error *error)
{
    struct round round = {fetcher, unit == FETCH_EXCERPTS, requests, requests + count, 0, {0}};
    int status = fetch_context_prepare(fetcher, error);
    idle_note_work(&fetcher->idle);
    while (status == 0) {
        while (start_next(&round))
            continue;
        if (round.fetches_out == 0 && round.next == round.end)
            return 0;
        struct fetch *arrived;
        status = reader_reap(fetcher->reader, &arrived, error);
        if (arrived)
            idle_note_work(&fetcher->idle);
        else if (status == 0 && !idle_keep_polling(&fetcher->idle))
            reader_wait(fetcher->reader, -1, PATIENCE_TICK_MS);
        for (struct fetch *next; status == 0 && arrived; arrived = next) {
            next = arrived->next;
            status = deliver(&round, arrived, error);
        }
    }
    close_reader(fetcher);
    return status;
}
