#include "pager/evict/writeback.h"

#include "base/stop.h"
#include "pager/space/trace.h"

#include <errno.h>

/* It holds references of its own, because the page may be rescued or discarded meanwhile. */
struct outgoing {
    uint64_t address;
    uint32_t frame;
    slot_id previous;
    slot_id slot;
};

/* Frees the older copies of local pages, which are only there to spare writes. */
static void shed_copies(struct pager *pager)
{
    struct space *space;
    mutex_lock(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link) {
        space_lock(space);
        PAGE_TABLE_FOREACH (at, &space->pages.table, ALL_ADDRESSES)
            if (at.page->state != PAGE_FAR && at.page->state != PAGE_FETCHING)
                space_drop_slot(space, at.page);
        space_unlock(space);
    }
    mutex_unlock(&pager->spaces_lock);
}

static size_t take(struct space *space, struct outgoing *batch)
{
    size_t count = 0;
    uint64_t address;
    struct page *page;
    space_lock(space);
    while (count < WRITEBACK_BATCH && (page = page_queue_pop(&space->pages.inactive, &address))) {
        batch[count++] = (struct outgoing){address, page->mark, page->slot, NO_SLOT};
        frames_retain(&space->pager->frames, page->mark);
        store_retain(space->pager->store, page->slot);
    }
    space_unlock(space);
    return count;
}

/* Returns how many were stored. There is no room for the others yet. */
static size_t put(struct writer *writer, struct pager *pager, struct outgoing *batch, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct outgoing *page = &batch[i];
        const uint8_t *bytes = frame_bytes(&pager->frames, page->frame);
        trace_try_page(pager->trace, bytes);
        struct error error;
        int status = writer_put(writer, bytes, page->previous, &page->slot, &error);
        if (status == -ENOSPC) {
            for (size_t rest = i; rest < count; rest++) {
                store_release(pager->store, batch[rest].previous);
                batch[rest].previous = NO_SLOT;
            }
            shed_copies(pager);
            status = writer_put(writer, bytes, NO_SLOT, &page->slot, &error);
        }
        if (status == -EAGAIN)
            return i;
        if (status < 0)
            stop_job("%s", error.text);
        store_release(pager->store, page->previous);
    }
    return count;
}

/* NULL if it has been rescued, discarded or remapped since it was taken. */
static struct page *page_of(const struct space *space, const struct outgoing *outgoing)
{
    struct page *page = page_table_find(&space->pages.table, outgoing->address);
    return page && page->state == PAGE_INACTIVE && page->mark == outgoing->frame ? page : NULL;
}

static void put_back(struct space *space, const struct outgoing *outgoing)
{
    if (page_of(space, outgoing))
        page_queue_push_front(&space->pages.inactive, outgoing->address, outgoing->frame);
    store_release(space->pager->store, outgoing->previous);
    frames_release(&space->pager->frames, outgoing->frame);
}

static void conclude(struct space *space, const struct outgoing *outgoing)
{
    struct page *page = page_of(space, outgoing);
    if (!page) {
        store_release(space->pager->store, outgoing->slot);
    } else if (outgoing->slot == NO_SLOT) {
        page_set_forget(&space->pages, page);
    } else {
        space_drop_slot(space, page);
        page_set_enter(&space->pages, outgoing->address, page, PAGE_FAR);
        page->slot = outgoing->slot;
    }
    frames_release(&space->pager->frames, outgoing->frame);
}

void writeback_batch(struct writer *writer, struct space *space)
{
    mutex_assert_none_held();
    struct outgoing batch[WRITEBACK_BATCH];
    size_t count = take(space, batch);
    size_t stored = put(writer, space->pager, batch, count);

    space_lock(space);
    for (size_t i = 0; i < stored; i++)
        conclude(space, &batch[i]);
    while (count > stored)
        put_back(space, &batch[--count]);
    space_unlock(space);
}
