#include "memory/slab_allocator.h"

#include "base/log.h"

#include <inttypes.h>

int stock_init(struct stock *stock, uint64_t capacity)
{
    *stock = (struct stock){.capacity = capacity - capacity % SLAB_BYTES};
    pthread_mutex_init(&stock->lock, NULL);
    return shelf_init(&stock->shelf, capacity / SLAB_BYTES);
}

/* The total is logged under the lock, so that the last line always tells the present. */
enum wire_status stock_lend(struct stock *stock, const char *borrower, uint8_t **memory)
{
    pthread_mutex_lock(&stock->lock);
    enum wire_status status = stock->lent < stock->capacity ? WIRE_OK : WIRE_FULL;
    if (stock->health == WIRE_HEALTH_DRAINED)
        status = WIRE_DRAINED;
    if (status == WIRE_OK) {
        stock->lent += SLAB_BYTES;
        log_line(LOG_DEBUG, "lent a slab to %s; %" PRIu64 " bytes now lent", borrower, stock->lent);
    }
    pthread_mutex_unlock(&stock->lock);
    if (status == WIRE_OK)
        *memory = shelf_take(&stock->shelf);
    return status;
}

static void close_if_drained(struct stock *stock)
{
    if (stock->health == WIRE_HEALTH_DRAINING && stock->lent == 0) {
        stock->health = WIRE_HEALTH_DRAINED;
        log_line(LOG_INFO, "drained: nothing is lent");
    }
}

void stock_take_back(struct stock *stock, const char *borrower, uint8_t *memory)
{
    /* It counts as lent until it is on the shelf, so a borrower always finds one there. */
    shelf_put_back(&stock->shelf, memory);
    pthread_mutex_lock(&stock->lock);
    stock->lent -= SLAB_BYTES;
    log_line(LOG_DEBUG, "took back a slab from %s; %" PRIu64 " bytes now lent", borrower,
             stock->lent);
    close_if_drained(stock);
    pthread_mutex_unlock(&stock->lock);
}

bool stock_drain(struct stock *stock, bool to_stop)
{
    pthread_mutex_lock(&stock->lock);
    bool begins = stock->health == WIRE_HEALTH_UP;
    stock->stopping |= to_stop;
    if (begins) {
        stock->health = WIRE_HEALTH_DRAINING;
        log_line(LOG_INFO, "draining");
        close_if_drained(stock);
    }
    pthread_mutex_unlock(&stock->lock);
    return begins;
}

enum wire_status stock_cancel_drain(struct stock *stock)
{
    pthread_mutex_lock(&stock->lock);
    enum wire_status status = stock->health == WIRE_HEALTH_UP ? WIRE_UNCHANGED : WIRE_OK;
    if (stock->stopping)
        status = WIRE_STOPPING;
    if (status == WIRE_OK) {
        stock->health = WIRE_HEALTH_UP;
        log_line(LOG_INFO, "the drain is cancelled");
    }
    pthread_mutex_unlock(&stock->lock);
    return status;
}

struct wire_news stock_news(struct stock *stock)
{
    pthread_mutex_lock(&stock->lock);
    struct wire_news news = {.capacity = stock->capacity,
                             .lent = stock->lent,
                             .health = stock->health,
                             .stopping = stock->stopping};
    pthread_mutex_unlock(&stock->lock);
    return news;
}
