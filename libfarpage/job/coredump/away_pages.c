#include "job/coredump/away_pages.h"

#include "base/stop.h"
#include "store/read/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FETCH_PAGES = 256
};

static struct away_page *add(struct away_pages *pages, uint64_t address)
{
    pages->items =
        must_have_room(pages->items, sizeof *pages->items, pages->count, &pages->capacity);
    pages->items[pages->count] = (struct away_page){.address = address};
    return &pages->items[pages->count++];
}

void away_pages_add_copy(struct away_pages *pages, uint64_t address, const uint8_t *bytes)
{
    add(pages, address)->bytes = memcpy(must_have(malloc(PAGE_BYTES)), bytes, PAGE_BYTES);
}

static void add_leaving(struct away_pages *pages, uint64_t address, const struct mailbox *mailbox,
                        uint32_t index)
{
    enum move_outcome outcome = mailbox->order.outcomes[index];
    if (outcome == MOVE_DONE)
        away_pages_add_copy(pages, address, mailbox->pages[index]);
    else if ((move_outcome_is_staged(outcome) || outcome == MOVE_UNTRIED) &&
             mailbox->order.staged_from != NOT_STAGED)
        add(pages, address)->staged_at = mailbox->order.staged_from + index;
}

void away_pages_collect(struct away_pages *pages, const struct space *space)
{
    mutex_assert_held(&space->lock);
    pages->store = space->pager->store;
    PAGE_TABLE_FOREACH (at, &space->pages.table, ALL_ADDRESSES) {
        if (at.page->state == PAGE_LEAVING) {
            add_leaving(pages, at.address, space->process.mailbox, at.page->mark);
        } else if (at.page->state == PAGE_INACTIVE) {
            away_pages_add_copy(pages, at.address,
                                frame_bytes(&space->pager->frames, at.page->mark));
        } else if (page_state_is_away(at.page->state)) {
            store_retain(pages->store, at.page->slot);
            add(pages, at.address)->slot = at.page->slot;
        }
    }
}

void away_pages_free(struct away_pages *pages)
{
    for (size_t i = 0; i < pages->count; i++) {
        free(pages->items[i].bytes);
        if (pages->items[i].slot != NO_SLOT)
            store_release(pages->store, pages->items[i].slot);
    }
    free(pages->items);
    *pages = (struct away_pages){0};
}

static int write_page(struct away_page *page, const uint8_t *bytes, int file, struct error *error)
{
    for (uint64_t done = 0; done < PAGE_BYTES;) {
        ssize_t count = pwrite(file, bytes + done, PAGE_BYTES - done, (off_t)(page->offset + done));
        if (count <= 0)
            return error_set(error, -EIO, "%s", strerror(count < 0 ? errno : EIO));
        done += (uint64_t)count;
    }
    page->offset = 0;
    return 0;
}

static int await_fetch(struct reader *reader, struct fetch *fetch, const uint8_t **bytes,
                       struct error *error)
{
    for (;;) {
        struct fetch *arrived;
        int status = reader_reap(reader, &arrived, error);
        if (status < 0)
            return status;
        if (!arrived)
            reader_wait(reader, -1, -1);
        else if ((status = reader_decode(reader, fetch, bytes, error)) != -EAGAIN)
            return status;
    }
}

/* Sees to the pages from `*next` on, as far as one fetch reaches. */
static int write_batch(struct away_pages *pages, size_t *next, struct reader *reader, int file,
                       struct error *error)
{
    struct fetch *fetch;
    int status = reader_await_window(reader, &fetch, error);
    if (status < 0)
        return status;
    struct away_page *batch[FETCH_PAGES];
    uint32_t count = 0;
    for (; *next < pages->count && count < FETCH_PAGES; ++*next) {
        struct away_page *page = &pages->items[*next];
        if (page->offset != 0 && page->slot != NO_SLOT) {
            batch[count] = page;
            fetch->slots[count++] = page->slot;
        }
    }
    const uint8_t *bytes = NULL;
    fetch->count = count;
    if (count > 0) {
        reader_start(reader, fetch);
        status = await_fetch(reader, fetch, &bytes, error);
    }
    for (uint32_t i = 0; status == 0 && i < count; i++)
        status = write_page(batch[i], bytes + i * PAGE_BYTES, file, error);
    reader_release(reader, fetch);
    return status;
}

int away_pages_write(struct away_pages *pages, int file, struct error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < pages->count; i++)
        if (pages->items[i].offset != 0 && pages->items[i].bytes)
            status = write_page(&pages->items[i], pages->items[i].bytes, file, error);

    struct reader *reader = NULL;
    if (status == 0)
        status = reader_open(pages->store, (struct reader_size){0, 2, FETCH_PAGES}, &reader, error);
    if (status != 0)
        return status;
    for (size_t next = 0; status == 0 && next < pages->count;)
        status = write_batch(pages, &next, reader, file, error);
    reader_close(reader);
    return status;
}
