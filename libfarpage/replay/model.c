#include "replay/model.h"

#include "base/stop.h"
#include "pager/policy/budget_split.h"

#include <stdlib.h>
#include <string.h>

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
    process->prefetcher.table = &process->table;
    process->inactive = (struct page_queue){.table = &process->table, .state = PAGE_INACTIVE};
    replacement_init(&process->resident, &process->table);
    const size_t entry = sizeof(struct model_process *);
    model->processes = must_have(reallocarray(model->processes, model->process_count + 1, entry));
    memmove(&model->processes[place + 1], &model->processes[place],
            (model->process_count++ - place) * entry);
    model->processes[place] = process;
    return process;
}

void model_end(struct model *model, struct model_process *process)
{
    model_discard(model, process, ALL_ADDRESSES);
    size_t place = place_of(model, process->id);
    memmove(&model->processes[place], &model->processes[place + 1],
            (--model->process_count - place) * sizeof(struct model_process *));
    page_queue_destroy(&process->inactive);
    replacement_destroy(&process->resident);
    page_table_free_spares(&process->table);
    free(process);
}

void model_destroy(struct model *model)
{
    while (model->process_count > 0)
        model_end(model, model->processes[model->process_count - 1]);
    free(model->processes);
}

static struct policy_clock policy_clock_of(const struct model *model)
{
    return (struct policy_clock){(model->installs / PAGES_PER_TICK) & MARK_MASK,
                                 model->shape.budget};
}

static void set_state(struct model *model, struct model_process *process, struct page *page,
                      enum page_state state)
{
    model->in_state[page->state] -= page->state != PAGE_UNTOUCHED;
    model->in_state[state] += state != PAGE_UNTOUCHED;
    process->inactive_count -= page->state == PAGE_INACTIVE;
    process->inactive_count += state == PAGE_INACTIVE;
    page->state = state;
    model->counts.peak_pages = max_u64(
        model->counts.peak_pages, model->in_state[PAGE_RESIDENT] + model->in_state[PAGE_INACTIVE] +
                                      model->in_state[PAGE_FAR]);
}

static void enqueue(struct model_process *process, uint64_t address, const struct page *page)
{
    if (page->state == PAGE_RESIDENT)
        replacement_enqueue(&process->resident, address, page);
    else if (page->state == PAGE_INACTIVE)
        (page->passing ? page_queue_push_front : page_queue_push)(&process->inactive, address,
                                                                  page->mark);
}

static void bring_in(struct model *model, struct model_process *process, uint64_t address,
                     struct page *page, bool in_stream)
{
    if (page->state != PAGE_UNTOUCHED)
        replacement_note_return(page, policy_clock_of(model), in_stream && page->state == PAGE_FAR);
    model->counts.rescued += page->state == PAGE_INACTIVE;
    model->counts.fetched += page->state == PAGE_FAR;
    model->installs++;
    set_state(model, process, page, PAGE_RESIDENT);
    page->mark = policy_clock_of(model).now;
    enqueue(process, address, page);
}

static void evict_order(struct model *model)
{
    struct model_process *coldest = model->processes[0];
    int64_t coldness = -1;
    for (size_t i = 0; i < model->process_count; i++) {
        int64_t own = replacement_coldness(&model->processes[i]->resident, policy_clock_of(model));
        if (own > coldness) {
            coldest = model->processes[i];
            coldness = own;
        }
    }
    uint64_t address;
    struct page *page;
    for (uint32_t i = 0;
         i < model->shape.order &&
         (page = replacement_pick(&coldest->resident, policy_clock_of(model), &address));
         i++) {
        set_state(model, coldest, page, PAGE_INACTIVE);
        page->mark = model->installs & MARK_MASK;
        enqueue(coldest, address, page);
        if (model->on_eviction)
            model->on_eviction(model->observer, coldest->id, address / PAGE_BYTES, page);
    }
}

static void write_back(struct model *model)
{
    struct model_process *fullest = model->processes[0];
    for (size_t i = 1; i < model->process_count; i++)
        if (model->processes[i]->inactive_count > fullest->inactive_count)
            fullest = model->processes[i];
    uint64_t address;
    while (model->in_state[PAGE_INACTIVE] > model->shape.inactive && fullest->inactive_count > 0) {
        struct page *page = page_queue_pop(&fullest->inactive, &address);
        set_state(model, fullest, page, PAGE_FAR);
        page->mark = policy_clock_of(model).now;
        model->counts.gone_far++;
    }
}

static void reclaim(struct model *model)
{
    while (model->in_state[PAGE_RESIDENT] > model->shape.resident)
        evict_order(model);
    while (model->in_state[PAGE_INACTIVE] > model->shape.inactive)
        write_back(model);
}

static void fetch_ahead(struct model *model, struct model_process *process, struct stream *stream)
{
    int64_t number;
    for (uint32_t strides; (strides = stream_due(stream, model->shape.window, &number)) > 0;) {
        uint64_t before = model->counts.fetched;
        for (uint32_t i = 0; i < strides; i++, number += stream->stride) {
            uint64_t address = (uint64_t)number * PAGE_BYTES;
            struct page *page = page_table_find(&process->table, address);
            if (page && page_state_is_away(page->state))
                bring_in(model, process, address, page, true);
        }
        stream_advance(stream, strides, (uint32_t)(model->counts.fetched - before));
    }
}

static void fill_ahead(struct model *model, struct model_process *process, struct stream *stream)
{
    uint32_t count = 0;
    for (uint32_t most = llabs(stream->stride) == 1 ? stream_step(stream, LONGEST_FILL) : 1;
         count < most; count++) {
        uint64_t address = (uint64_t)(stream->last + count * stream->stride) * PAGE_BYTES;
        struct page *page =
            address < ADDRESS_LIMIT ? page_table_ensure(&process->table, address) : NULL;
        if (!page || page->state != PAGE_UNTOUCHED)
            break;
        bring_in(model, process, address, page, false);
    }
    if (stream->lead < count)
        stream_advance(stream, count - stream->lead, 0);
}

struct page *model_touch(struct model *model, struct model_process *process, uint64_t number,
                         bool is_blank)
{
    struct page *page = page_table_ensure(&process->table, number * PAGE_BYTES);
    if (page->state == PAGE_RESIDENT)
        return page;
    if (is_blank && page->state == PAGE_FAR) {
        set_state(model, process, page, PAGE_UNTOUCHED);
        *page = (struct page){0};
    }
    model->counts.faults++;
    model->counts.demand_fetches += page->state == PAGE_FAR;

    uint64_t used = 0;
    struct stream *stream =
        model->shape.window > 1
            ? prefetch_observe(&process->prefetcher, (int64_t)number, model->shape.window, &used)
            : NULL;
    if (stream)
        (page->state == PAGE_UNTOUCHED ? fill_ahead : fetch_ahead)(model, process, stream);
    if (page->state != PAGE_RESIDENT)
        bring_in(model, process, number * PAGE_BYTES, page, false);
    reclaim(model);
    return page;
}

void model_place(struct model *model, struct model_process *process, uint64_t number,
                 enum page_state state)
{
    struct page *page = page_table_ensure(&process->table, number * PAGE_BYTES);
    if (page->state != PAGE_UNTOUCHED)
        return;
    if (state == PAGE_RESIDENT)
        bring_in(model, process, number * PAGE_BYTES, page, false);
    else
        set_state(model, process, page, state);
    reclaim(model);
}

void model_discard(struct model *model, struct model_process *process, struct range range)
{
    uint64_t address;
    struct page *page;
    for (struct range rest = range; (page = page_table_next(&process->table, &rest, &address));) {
        set_state(model, process, page, PAGE_UNTOUCHED);
        *page = (struct page){0};
    }
    page_table_prune(&process->table, range);
}

static void copy_pages(struct model *model, const struct page_table *source, struct range range,
                       struct model_process *process, uint64_t to)
{
    uint64_t address;
    const struct page *original;
    for (struct range rest = range; (original = page_table_next(source, &rest, &address));) {
        struct page *page = page_table_ensure(&process->table, to + (address - range.start));
        set_state(model, process, page, original->state);
        *page = *original;
        enqueue(process, to + (address - range.start), page);
    }
}

void model_move(struct model *model, struct model_process *process, struct range from, uint64_t to)
{
    struct range destination = {to, to + range_bytes(from)};
    /* The kernel moves nothing onto itself, but a thinned trace can seem to. */
    if (destination.end > ADDRESS_LIMIT || (to < from.end && from.start < destination.end))
        return;
    model_discard(model, process, destination);
    uint64_t peak = model->counts.peak_pages;
    copy_pages(model, &process->table, from, process, to);
    model_discard(model, process, from);
    model->counts.peak_pages = peak;
}

void model_fork(struct model *model, struct model_process *parent, struct model_process *child)
{
    copy_pages(model, &parent->table, ALL_ADDRESSES, child, 0);
    reclaim(model);
}
