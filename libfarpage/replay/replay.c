/*
 * A trace lacks the touches of pages that were local. A replay evicts at other moments than the job
 * did, and a page that it evicts while the job was using it unseen would seem to be unwanted. So
 * such a page is touched again after as long as it last stayed away, which is the only sample there
 * is of how often it is used.
 */

#include "replay/replay.h"

#include "base/stop.h"
#include "pager/policy/budget_split.h"
#include "recording/sampling.h"

#include <stdlib.h>

enum {
    /* Past these a replay ignores further processes and copies, so that it always ends soon. */
    MOST_PROCESSES = 1024,
    MOST_COPIED_PAGES = 1 << 28,
    /* A fault in ticks ahead waits in the list of that tick, modulo this. */
    CALENDAR_TICKS = 1 << 16,
};

struct unseen_touch {
    uint64_t number;
    uint32_t process;
};

struct day {
    struct unseen_touch *touches;
    size_t count;
    size_t capacity;
};

/* A page's slot is 1 more than the index of the event that last touched it. */
struct run {
    const struct replay *replay;
    struct model model;
    uint32_t *local_until; /* Set only by the first run, which finds them out. */
    uint64_t copied_pages;
    uint32_t now;
    struct day calendar[CALENDAR_TICKS];
};

/* How long the touched page had been out of the process. A rescue can come at any time. */
static uint64_t absence_of(const struct replay *replay, const struct event *event)
{
    return event->found == FOUND_FAR ? min_u64(event->absence, UINT32_MAX) + replay->inactive_ticks
                                     : replay->inactive_ticks / 2;
}

static void plan_unseen_touch(void *observer, uint32_t process, uint64_t number,
                              const struct page *page)
{
    struct run *run = observer;
    if (page->slot == 0)
        return;
    const struct event *event = &run->replay->recording->events[page->slot - 1];
    uint64_t wait = max_u64(absence_of(run->replay, event), 1);
    if (event->found < FOUND_INACTIVE || wait >= CALENDAR_TICKS ||
        run->now + wait >= run->replay->local_until[page->slot - 1])
        return;

    struct day *day = &run->calendar[(run->now + wait) % CALENDAR_TICKS];
    day->touches = must_have_room(day->touches, sizeof *day->touches, day->count, &day->capacity);
    day->touches[day->count++] = (struct unseen_touch){number, process};
}

static void make_unseen_touches(struct run *run, uint32_t tick)
{
    if (tick > run->now && tick - run->now > CALENDAR_TICKS)
        run->now = tick - CALENDAR_TICKS;
    while (run->now < tick) {
        struct day *day = &run->calendar[++run->now % CALENDAR_TICKS];
        for (size_t i = 0; i < day->count; i++) {
            struct unseen_touch touch = day->touches[i];
            struct model_process *process = model_find(&run->model, touch.process, false);
            const struct page *page =
                process ? page_table_find(&process->pages.table, touch.number * PAGE_BYTES) : NULL;
            if (page && page_state_is_away(page->state))
                model_touch(&run->model, process, touch.number, false);
        }
        free(day->touches);
        *day = (struct day){0};
    }
}

static uint64_t closed_up(const struct run *run, uint64_t number)
{
    return sampling_count_below(run->replay->level, number);
}

static void touch(struct run *run, struct model_process *process, const struct event *event,
                  uint32_t index)
{
    for (uint64_t i = 0; i < event->count; i++) {
        struct page *page = model_touch(&run->model, process, closed_up(run, event_page(event, i)),
                                        event->found == FOUND_NOWHERE);
        if (run->local_until && page->slot != 0 && event->found >= FOUND_INACTIVE)
            run->local_until[page->slot - 1] =
                event->tick - (uint32_t)min_u64(absence_of(run->replay, event), event->tick);
        page->slot = index + 1;
    }
}

/* The kept pages of a range lie together once closed up. */
static struct range range_of(const struct run *run, uint64_t first, uint64_t count)
{
    return (struct range){closed_up(run, first) * PAGE_BYTES,
                          closed_up(run, first + count) * PAGE_BYTES};
}

static bool may_copy(struct run *run, uint64_t pages)
{
    run->copied_pages += min_u64(pages, run->model.counts.peak_pages);
    return run->copied_pages <= MOST_COPIED_PAGES;
}

static void apply(struct run *run, const struct event *event, uint32_t index)
{
    struct model *model = &run->model;
    struct model_process *process = model_find(model, event->process, false);
    struct model_process *parent =
        event->kind == EVENT_FORK ? model_find(model, (uint32_t)event->other, false) : NULL;
    if (parent && (process || !may_copy(run, UINT64_MAX)))
        return;
    if (!process && (parent || event->kind <= EVENT_PRESENT) &&
        model->process_count < MOST_PROCESSES)
        process = model_find(model, event->process, true);
    if (!process)
        return;

    if (event->kind == EVENT_TOUCH) {
        touch(run, process, event, index);
    } else if (event->kind == EVENT_PRESENT) {
        for (uint64_t i = 0; i < event->count; i++)
            model_place(model, process, closed_up(run, event->page + i), PAGE_RESIDENT);
    } else if (event->kind == EVENT_DISCARD && event->count >= PAGE_NUMBERS - 1) {
        model_end(model, process);
    } else if (event->kind == EVENT_DISCARD) {
        model_discard(process, range_of(run, event->page, event->count));
    } else if (event->kind == EVENT_MOVE && may_copy(run, event->count)) {
        model_move(process, range_of(run, event->page, event->count),
                   range_of(run, event->other, event->count).start);
    } else if (parent) {
        model_fork(model, parent, process);
    }
}

static struct model_counts play(const struct replay *replay, struct model_shape shape,
                                uint32_t *local_until)
{
    const struct recording *recording = replay->recording;
    struct run *run = must_have(calloc(1, sizeof *run));
    run->replay = replay;
    run->local_until = local_until;
    run->model = (struct model){.shape = shape, .on_eviction = plan_unseen_touch, .observer = run};
    for (uint32_t i = 0; i < recording->event_count; i++) {
        make_unseen_touches(run, recording->events[i].tick);
        apply(run, &recording->events[i], i);
    }
    struct model_counts counts = run->model.counts;
    model_destroy(&run->model);
    for (size_t i = 0; i < CALENDAR_TICKS; i++)
        free(run->calendar[i].touches);
    free(run);

    unsigned level = replay->level;
    return (struct model_counts){
        counts.faults << level,  counts.demand_fetches << level, counts.fetched << level,
        counts.rescued << level, counts.gone_far << level,       counts.peak_pages << level,
    };
}

struct replay *replay_open(const struct recording *recording)
{
    struct replay *replay =
        must_have(calloc(1, sizeof *replay + recording->event_count * sizeof(uint32_t)));
    replay->recording = recording;
    replay->level = (unsigned)__builtin_ctzll(recording->sampling);
    /* The frames of one order are half full on average. */
    uint64_t budget = recording->job.budget_pages;
    replay->inactive_ticks =
        (uint32_t)((replacement_inactive_pages(budget) - order_pages_for(budget) / 2) /
                   PAGES_PER_TICK);
    struct model_shape boundless = {.resident = INT64_MAX, .window = 1};
    replay->footprint = play(replay, boundless, replay->local_until).peak_pages;
    return replay;
}

struct replay_settings replay_recorded_settings(const struct recording *recording)
{
    const struct recorded_job *job = &recording->job;
    return (struct replay_settings){job->budget_pages, (uint32_t)job->window_pages,
                                    (uint32_t)job->queue_depth, (uint32_t)job->fault_threads};
}

static uint64_t varying_buffer_pages(struct replay_settings settings)
{
    return replacement_inactive_pages(settings.budget) +
           landing_pages_for(settings.fault_threads, settings.queue_depth, settings.window);
}

uint64_t replay_buffer_pages(const struct recording *recording, struct replay_settings settings)
{
    uint64_t recorded = recording->job.buffer_pages;
    return recorded - min_u64(recorded, varying_buffer_pages(replay_recorded_settings(recording))) +
           varying_buffer_pages(settings);
}

struct model_shape replay_shape(const struct recording *recording, struct replay_settings settings)
{
    unsigned level = (unsigned)__builtin_ctzll(recording->sampling);
    uint64_t budget = settings.budget;
    uint64_t buffers = min_u64(replay_buffer_pages(recording, settings), budget / 2);
    return (struct model_shape){
        .budget = budget >> level,
        .resident = (budget - buffers) >> level,
        /* Real write-back lags, so the frames that it keeps free are half full on average. */
        .frames = (replacement_inactive_pages(budget) + order_pages_for(budget) / 2) >> level,
        .order = (uint32_t)max_u64(order_pages_for(budget) >> level, 1),
        .window = settings.window,
        .free_reserve = free_reserve_for(budget) >> level,
    };
}

struct model_counts replay_run(const struct replay *replay, struct replay_settings settings)
{
    return play(replay, replay_shape(replay->recording, settings), NULL);
}
