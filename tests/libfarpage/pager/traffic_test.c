/* What the faults of a process put on a server's connection, and in which order. */

#include "../store/rig.h"

#include "net/tcp/data_path.h"
#include "pager/fault/faults.h"
#include "store/write/stripe_sender.h"

#include <string.h>

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(pipeline_collect);
WRAP(pipeline_note_sent);
WRAP(tcp_data_path_start);
WRAP(uffd_fill_if_empty);
WRAP(uffd_install);

enum {
    CHUNK_PAGES = CHUNK_BYTES / PAGE_BYTES,
    FAR_PAGES = 16 * CHUNK_PAGES,
    LONE_PAGE = 12 * CHUNK_PAGES,
    MOST_POSTS = 256,
};

#define BASE GIB

static struct rig *rig;
/* The rest takes every stripe buffer but the one that the last far pages are still in. */
static struct held held[FAR_PAGES + (MOST_STRIPE_BUFFERS - 1) * CHUNK_PAGES];
static struct pager pager;
static struct counters counters;
static struct fetcher fetcher = {.pager = &pager, .counters = &counters};
static struct space *space;

static struct transfer posts[MOST_POSTS];
static size_t post_count;
static size_t sends;
static struct tcp_data_path *reading, *writing;
static bool writes_are_stalled;

void __wrap_tcp_data_path_start(struct data_path *data_path, const struct transfer *transfer)
{
    *(transfer->kind == TRANSFER_READ ? &reading : &writing) = tcp_data_path_of(data_path);
    cr_assert_lt(post_count, MOST_POSTS);
    posts[post_count++] = *transfer;
    __real_tcp_data_path_start(data_path, transfer);
}

int __wrap_pipeline_note_sent(struct pipeline *pipeline, ssize_t result, struct error *error)
{
    sends++;
    return __real_pipeline_note_sent(pipeline, result, error);
}

int __wrap_pipeline_collect(struct pipeline *pipeline)
{
    return writes_are_stalled && pipeline == &writing->pipeline ? 0
                                                                : __real_pipeline_collect(pipeline);
}

/* There is no process, so its pages are only checked. */
enum install_outcome __wrap_uffd_install(int uffd, uint64_t address, const uint8_t *bytes,
                                         uint32_t count, bool wakes, uint32_t *installed)
{
    (void)uffd, (void)wakes;
    for (*installed = 0; *installed < count; ++*installed, bytes += PAGE_BYTES) {
        uint8_t expected[PAGE_BYTES];
        content_render(held[(address - BASE) / PAGE_BYTES + *installed].content, expected);
        cr_assert_eq(memcmp(bytes, expected, PAGE_BYTES), 0);
    }
    return INSTALL_DONE;
}

/* Each far page has its marker. */
enum install_outcome __wrap_uffd_fill_if_empty(int uffd, uint64_t address)
{
    (void)uffd, (void)address;
    return INSTALL_PRESENT;
}

/* The pager has no handlers to look the flight up in. */
WRAP(fetcher_add_waiter);
void __wrap_fetcher_add_waiter(struct space *own, const struct page *page,
                               const struct fault *fault)
{
    (void)own, (void)page, (void)fault;
}

static void put_pages(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        rig_put(rig, &held[i], (struct content){i + 1, NOISE});
}

static void await_writes(void)
{
    for (rig_settle(rig); !writer_is_settled(rig->writer); rig_settle(rig))
        writer_wait(rig->writer, -1, 1);
}

static struct page *page_at(size_t number)
{
    return page_table_ensure(&space->pages.table, BASE + number * PAGE_BYTES);
}

static void set_up(void)
{
    rig = rig_open(OVER_TCP, 64);
    rig->settings.queue_depth = 8;
    put_pages(0, FAR_PAGES);
    await_writes();

    pager.settings = &rig->settings;
    pager.store = rig->store;
    pager.window_pages = WINDOW_PAGES;
    pager.budget.limit = 4 * FAR_PAGES;
    cr_assert_eq(fetcher_open(&fetcher, &rig->error), 0, "%s", rig->error.text);
    space = space_create(&pager);
    space_lock(space);
    space_provision(space);
    for (size_t i = 0; i < FAR_PAGES; i++) {
        *page_at(i) = (struct page){.state = PAGE_FAR, .slot = held[i].slot};
        store_retain(rig->store, held[i].slot);
    }
    space->pages.counts[PAGE_FAR] = FAR_PAGES;
    post_count = sends = 0;
}

static void finish_fetches(void)
{
    space_unlock(space);
    while (fetcher.singles_out + fetcher.windows_out > 0)
        if (!fetcher_advance(&fetcher))
            reader_wait(fetcher.reader, -1, 1);
    space_lock(space);
}

static void tear_down(void)
{
    fetcher_close(&fetcher);
    space_discard(space, &space->pages.table, ALL_ADDRESSES);
    space_unlock(space);
    space_release(space);
    rig_release(rig, held, COUNT_OF(held));
    rig_close(rig);
}

TestSuite(traffic, .init = set_up, .timeout = 120);

static void fault_on(size_t number)
{
    space->faults[space->fault_count++] = (struct fault){.address = BASE + number * PAGE_BYTES};
    cr_assert_eq(faults_serve(&fetcher, space), 1);
}

/* False if the fetcher has no flight for it. */
static bool prefetch(size_t first, size_t stride)
{
    struct pending_fetch *pending_fetch = fetcher_begin(&fetcher, space, true);
    for (size_t i = 0, number = first; pending_fetch && i < WINDOW_PAGES; i++, number += stride)
        fetcher_add(&fetcher, pending_fetch, BASE + number * PAGE_BYTES, page_at(number));
    if (pending_fetch)
        fetcher_launch(&fetcher, pending_fetch);
    return pending_fetch != NULL;
}

static size_t prefetch_all_it_can(void)
{
    size_t windows = 0;
    while (prefetch(windows * WINDOW_PAGES, 1))
        windows++;
    return windows;
}

Test(traffic, neighbouring_pages_share_a_request)
{
    prefetch(0, 1);
    finish_fetches();
    cr_assert_eq(post_count, 1);
    cr_assert_eq(posts[0].length, WINDOW_PAGES * PAGE_BYTES);
    tear_down();
}

Test(traffic, scattered_pages_share_a_send_and_a_completion)
{
    prefetch(0, 2);
    finish_fetches();
    cr_assert_eq(post_count, WINDOW_PAGES);
    cr_assert_eq(sends, 1);
    for (size_t i = 0; i < post_count; i++)
        cr_assert(posts[i].group && posts[i].group == posts[0].group);
    tear_down();
}

Test(traffic, a_miss_passes_all_the_prefetch_there_can_be)
{
    size_t windows = prefetch_all_it_can();
    cr_assert_gt(windows, 1);
    fault_on(LONE_PAGE);
    finish_fetches();
    cr_assert_eq(post_count, windows + 1);
    cr_assert_eq(posts[0].length, PAGE_BYTES);
    cr_assert_eq(page_at(LONE_PAGE)->state, PAGE_RESIDENT);
    tear_down();
}

Test(traffic, a_window_with_a_missed_page_passes_prefetch)
{
    for (size_t i = 0; i < 2; i++) {
        fault_on(LONE_PAGE + i);
        finish_fetches();
    }
    post_count = 0;
    prefetch(0, 1);
    fault_on(LONE_PAGE + 2);
    finish_fetches();
    cr_assert_eq(post_count, 2);
    cr_assert(posts[0].length > PAGE_BYTES && posts[0].length < WINDOW_PAGES * PAGE_BYTES);
    tear_down();
}

Test(traffic, prefetch_holds_back_while_a_miss_is_out)
{
    fault_on(LONE_PAGE);
    cr_assert_eq(prefetch_all_it_can(), 1);
    finish_fetches();
    tear_down();
}

static int priority_of(const struct tcp_data_path *tcp)
{
    int priority = -1;
    getsockopt(tcp->socket, SOL_SOCKET, SO_PRIORITY, &priority, &(socklen_t){sizeof priority});
    return priority;
}

Test(traffic, a_miss_passes_write_back_that_is_stalled)
{
    writes_are_stalled = true;
    put_pages(FAR_PAGES, COUNT_OF(held));
    rig_settle(rig);
    cr_assert_eq(post_count, MOST_STRIPE_BUFFERS - 1);

    fault_on(LONE_PAGE);
    finish_fetches();
    cr_assert_eq(page_at(LONE_PAGE)->state, PAGE_RESIDENT);
    cr_assert_not(writer_is_settled(rig->writer));
    cr_assert_gt(priority_of(reading), priority_of(writing));

    writes_are_stalled = false;
    await_writes();
    tear_down();
}
