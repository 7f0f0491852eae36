#include "replay/model.h"

#include "base/stop.h"
#include "pager/policy/page_in.h"
#include "pager/policy/page_out.h"

#include <stdlib.h>
#include <string.h>

static void count_move(void *context, struct page *page, enum page_state to)
{
    struct model *model = ((struct model_process *)context)->model;
    model->in_state[page->state]--;
    model->in_state[to]++;
    model->counts.peak_pages =
        max_u64(model->counts.peak_pages, (uint64_t)-model->in_state[PAGE_UNTOUCHED]);
}

static size_t place_of(const struct model *model, uint32_t id)
{
    size_t low = 0;
    for (size_t high = model->process_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (model->processes[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct model_process *model_find(struct model *model, uint32_t id, bool make)
{
    size_t place = place_of(model, id);
    if (place < model->process_count && model->processes[place]->id == id)
        return model->processes[place];
    if (!make)
        return NULL;

    struct model_process *process = must_have(calloc(1, sizeof *process));
    process->id = id;
    process->model = model;
    model->capacity = (int64_t)model->shape.budget;
    page_set_init(&process->pages,
                  (struct page_owner){process, count_move, &model->installs, &model->capacity});
    const size_t entry = sizeof(struct model_process *);
    model->processes = must_have(reallocarray(model->processes, model->process_count + 1, entry));
    memmove(&model->processes[place + 1], &model->processes[place],
            (model->process_count++ - place) * entry);
    model->processes[place] = process;
    return process;
}

void model_end(struct model *model, struct model_process *process)
{
    model_discard(process, ALL_ADDRESSES);
    size_t place = place_of(model, process->id);
    memmove(&model->processes[place], &model->processes[place + 1],
            (--model->process_count - place) * sizeof(struct model_process *));
    page_set_destroy(&process->pages);
    free(process);
}

void model_destroy(struct model *model)
{
    while (model->process_count > 0)
        model_end(model, model->processes[model->process_count - 1]);
    free(model->processes);
}

static bool evict(struct model *model)
{
    struct page_out_choice choice = {0};
    for (size_t i = model->process_count; i-- > 0;)
        page_out_consider_eviction(&choice, &model->processes[i]->pages, false);
    struct model_process *process = choice.to_evict;
    if (!process)
        return false;

    struct victim victims[ORDER_PAGES];
    struct evicted evicted[ORDER_PAGES];
    uint32_t count = page_out_pick(&process->pages, victims, model->shape.order);
    page_out_sort(victims, count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = victims[i].address;
        struct page *page = page_table_find(&process->pages.table, address);
        /* A frame's number only has to differ from the one that the page had before. */
        evicted[i] = (struct evicted){page, address, model->installs & MARK_MASK};
        if (model->on_eviction)
            model->on_eviction(model->observer, process->id, address / PAGE_BYTES, page);
    }
    page_out_deactivate(&process->pages, evicted, count);
    return true;
}

static int64_t room(const struct model *model)
{
    return (int64_t)model->shape.resident - model->in_state[PAGE_RESIDENT];
}

static bool writeback_is_due(const struct model *model)
{
    int64_t free_frames = (int64_t)model->shape.frames - model->in_state[PAGE_INACTIVE];
    return page_out_writeback_is_due(room(model), free_frames, model->shape.order);
}

static bool write_back(struct model *model)
{
    struct page_out_choice choice = {0};
    for (size_t i = model->process_count; i-- > 0;)
        page_out_consider_writeback(&choice, &model->processes[i]->pages);
    struct model_process *process = choice.to_write_back;
    if (!process)
        return false;

    uint64_t address;
    struct page *page;
    for (int i = 0; i < WRITEBACK_BATCH && writeback_is_due(model) &&
                    (page = page_queue_pop(&process->pages.inactive, &address));
         i++) {
        page_set_enter(&process->pages, address, page, PAGE_FAR);
        model->counts.gone_far++;
    }
    return true;
}

/* A real job takes up the order that is evicted beyond the reserve while that leaves. */
static void reclaim(struct model *model)
{
    const struct model_shape *shape = &model->shape;
    while (page_out_eviction_is_due(room(model), shape->free_reserve, shape->order, false) &&
           evict(model))
        ;
    while (writeback_is_due(model) && write_back(model))
        ;
}

static struct model_counts *counts_of(const struct miss *miss)
{
    return &((struct model_process *)miss->set->owner.context)->model->counts;
}

static bool is_mapped(struct miss *miss, uint64_t address)
{
    (void)miss;
    return address < ADDRESS_LIMIT;
}

static bool fill(struct miss *miss, struct range run)
{
    for (uint64_t address = run.start; address < run.end; address += PAGE_BYTES)
        page_set_make_resident(miss->set, address, page_table_ensure(&miss->set->table, address));
    return true;
}

static void rescue(struct miss *miss, uint64_t address, struct page *page)
{
    page_set_make_resident(miss->set, address, page);
    counts_of(miss)->rescued++;
}

static bool begin_fetch(struct miss *miss, bool window)
{
    (void)miss, (void)window;
    return true;
}

static void fetch(struct miss *miss, uint64_t address, struct page *page)
{
    page_set_move(miss->set, page, PAGE_FETCHING);
    page_set_make_resident(miss->set, address, page);
    counts_of(miss)->fetched++;
    counts_of(miss)->demand_fetches += address == miss->address;
}

static void launch_fetch(struct miss *miss, uint32_t prefetched)
{
    (void)miss, (void)prefetched;
}

struct page *model_touch(struct model *model, struct model_process *process, uint64_t number,
                         bool is_blank)
{
    static const struct page_in_ops ops = {is_mapped,   fill,  rescue,
                                           begin_fetch, fetch, launch_fetch};
    struct page *page = page_table_ensure(&process->pages.table, number * PAGE_BYTES);
    if (page->state == PAGE_RESIDENT)
        return page;
    if (is_blank && page->state == PAGE_FAR)
        page_set_forget(&process->pages, page);
    model->counts.faults++;

    struct miss miss = {&ops, &process->pages, number * PAGE_BYTES, model->shape.window};
    uint64_t used = 0;
    page_in(&miss, page, page_in_find_stream(&miss, &used));
    reclaim(model);
    return page;
}

void model_place(struct model *model, struct model_process *process, uint64_t number,
                 enum page_state state)
{
    struct page *page = page_table_ensure(&process->pages.table, number * PAGE_BYTES);
    if (page->state != PAGE_UNTOUCHED)
        return;
    if (state == PAGE_RESIDENT)
        page_set_make_resident(&process->pages, number * PAGE_BYTES, page);
    else
        page_set_move(&process->pages, page, state);
    reclaim(model);
}

void model_discard(struct model_process *process, struct range range)
{
    struct page_table *table = &process->pages.table;
    PAGE_TABLE_FOREACH (at, table, range)
        page_set_forget(&process->pages, at.page);
    page_table_prune(table, range);
}

void model_move(struct model_process *process, struct range from, uint64_t to)
{
    struct range destination = {to, to + range_bytes(from)};
    /* The kernel moves nothing onto itself, but a thinned trace can seem to. */
    if (destination.end > ADDRESS_LIMIT || (to < from.end && from.start < destination.end))
        return;
    model_discard(process, destination);
    struct page_table *table = &process->pages.table;
    PAGE_TABLE_FOREACH (at, table, from)
        page_set_remap(&process->pages, at.page, table, to + (at.address - from.start));
    page_table_prune(table, from);
}

void model_fork(struct model *model, struct model_process *parent, struct model_process *child)
{
    PAGE_TABLE_FOREACH (at, &parent->pages.table, ALL_ADDRESSES)
        page_set_inherit(&child->pages, at.address, at.page);
    reclaim(model);
}
