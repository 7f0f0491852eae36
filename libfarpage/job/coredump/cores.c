#include "job/coredump/cores.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/stop.h"
#include "base/thread.h"
#include "job/coredump/completion.h"
#include "job/coredump/origin.h"
#include "pager/evict/reclaimer.h"
#include "pager/kernel/mappings.h"
#include "pager/space/exit_watch.h"
#include "pager/space/layout_events.h"
#include "store/stripe/stable_array.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* Hooks report most changes of directory and limit at once. This is for the rest. */
#define REFRESH_INTERVAL (100 * MILLISECOND)
/* For memory to go after its process, which a vfork child can put off for any time. */
#define EXIT_PATIENCE SECOND
#define DUMP_POLL_INTERVAL (5 * MILLISECOND)

enum stage {
    STAGE_UNPAGED,
    STAGE_PAGED,
    STAGE_DUMPING, /* Its own thread has begun, though the space is not GONE yet. */
    STAGE_SEARCHING,
    STAGE_FILLING, /* What is missing from the core is hidden. */
    STAGE_DONE,
};

/* Under the space's lock. `origin` is fixed after STAGE_PAGED, and `late` once GONE. */
struct watched {
    struct space *space;
    LIST_ENTRY(watched) link;
    _Atomic enum stage stage;
    struct origin origin;
    uint64_t refresh_at;
    /* Installed as the process died. The first `doubtful` may have been in time for the dump. */
    struct away_pages late;
    size_t doubtful;
};

static struct mutex lock;
static LIST_HEAD(, watched) all;
/* By the number of the userfaultfd, so that a fault handler needs no lock to find one. */
static struct stable_array by_descriptor;
/* Each core that is being filled has its own connection to every server. */
static struct mutex filling = MUTEX_OF_RANK(RANK_CORE_FILLING);

static struct watched **entry_of(const struct space *space)
{
    return stable_array_at(&by_descriptor, (uint32_t)space->process.uffd);
}

static void *complete(void *argument);

/* Not on the reclaimer's thread, which must not wait for a file system. */
static bool start_thread(struct watched *watched, enum stage stage)
{
    watched->stage = stage;
    return thread_start(NULL, NULL, complete, watched) == 0;
}

static void note_life(struct space *space, bool changed)
{
    mutex_assert_held(&space->lock);
    struct watched *watched = *entry_of(space);
    if (!watched || space->phase == PHASE_UNARMED || watched->stage > STAGE_PAGED)
        return;
    uint64_t now = clock_now();
    if (!changed && now < watched->refresh_at)
        return;
    watched->refresh_at = now + REFRESH_INTERVAL;
    origin_refresh(&watched->origin, &space->process);
    if (!origin_is_dying(&watched->origin) || !start_thread(watched, STAGE_DUMPING))
        watched->stage = STAGE_PAGED;
}

/* A fetch can land after the dump has passed its page, which then counts as resident. */
static void note_install(struct space *space, struct range range, const uint8_t *bytes)
{
    mutex_assert_held(&space->lock);
    struct watched *watched = *entry_of(space);
    if (!origin_is_dying(&watched->origin))
        return;
    for (uint64_t at = range.start; at < range.end; at += PAGE_BYTES)
        away_pages_add_copy(&watched->late, at, bytes + (at - range.start));
    if (watched->doubtful == 0)
        watched->doubtful = watched->late.count;
}

static int fill(struct watched *watched, struct completion *completion, struct error *error)
{
    struct space *space = watched->space;
    space_lock(space);
    bool is_settled = !space->held && space->displaced.doubted.count == 0;
    inbox_collect(space);
    away_pages_collect(&completion->pages, space);
    layout_clear(space); /* The rest of the job need not wait for its budget. */
    space_unlock(space);
    if (!is_settled) {
        completion_give_up(&completion->core);
        return error_set(error, -1, "the process died while it was moving a mapping");
    }
    for (size_t i = 0; i < watched->late.count; i++) {
        const struct away_page *page = &watched->late.items[i];
        if (i < watched->doubtful)
            completion_add_doubtful(completion, page);
        else
            away_pages_add_copy(&completion->pages, page->address, page->bytes);
    }
    int status = completion_begin(completion, error);
    watched->stage = STAGE_FILLING;
    if (status < 0)
        return status;
    SCOPED_MUTEX(&filling);
    return completion_finish(completion, error);
}

static void hide_paged(struct space *space, const struct core_file *core)
{
    struct range_set paged = range_set_on_heap();
    space_lock(space);
    range_set_add_all(&paged, &space->ranges);
    space_unlock(space);
    for (size_t i = 0; i < core->segment_count; i++)
        if (core->segments[i].p_filesz > 0 && range_set_overlaps(&paged, core_file_mapped(core, i)))
            core_file_show(core, i, 0);
    range_set_free(&paged);
}

/* A dump can take minutes, in which a scheduler may kill the whole job. True if `early` is open. */
static bool hide_during_dump(struct watched *watched, struct core_file *early)
{
    bool found = false;
    for (; watched->space->life != SPACE_GONE; clock_sleep(DUMP_POLL_INTERVAL)) {
        char path[PATH_MAX];
        if (!found && watched->space->life == SPACE_ATTACHED &&
            (found = origin_find_core(&watched->origin, early, path)))
            hide_paged(watched->space, early);
    }
    watched->stage = STAGE_SEARCHING;
    return found;
}

static void *complete(void *argument)
{
    struct watched *watched = argument;
    const struct origin *origin = &watched->origin;
    const struct process *process = &watched->space->process;
    struct completion completion = {
        .staging = process->agent_area + offsetof(struct agent_area, staging),
        /* If there is a core in spite of the limit, the limit has been raised since. */
        .limit = origin->limit >= PAGE_BYTES ? origin->limit : origin->hard_limit};
    struct core_file early;
    bool is_hidden = hide_during_dump(watched, &early);
    char path[PATH_MAX];
    if (origin_find_core(origin, &completion.core, path)) {
        if (is_hidden)
            memcpy(completion.core.segments, early.segments,
                   min_u64(early.segment_count, completion.core.segment_count) *
                       sizeof(Elf64_Phdr));
        struct error error;
        if (fill(watched, &completion, &error) < 0)
            log_line(LOG_WARN, "'%s', the core of process %d, lacks some of its memory: %s", path,
                     process->pid, error.text);
        else
            log_line(LOG_INFO, "'%s', the core of process %d, has its far pages", path,
                     process->pid);
        away_pages_free(&completion.pages);
        core_file_close(&completion.core);
    }
    if (is_hidden)
        core_file_close(&early);
    /* Under the lock, or the pager could close before it has been woken. */
    SCOPED_MUTEX(&lock);
    watched->stage = STAGE_DONE;
    reclaimer_wake(watched->space->pager->reclaimer);
    return NULL;
}

static bool may_free(struct space *space)
{
    mutex_assert_held(&space->lock);
    mutex_lock(&lock);
    bool is_listed = (uint32_t)space->process.uffd <= by_descriptor.last;
    mutex_unlock(&lock);
    struct watched *watched = is_listed ? *entry_of(space) : NULL;
    if (!watched)
        return true;
    if (watched->stage == STAGE_PAGED && watched->origin.hard_limit > 0 &&
        !start_thread(watched, STAGE_SEARCHING)) {
        space_unlock(space);
        complete(watched);
        space_lock(space);
    }
    if (watched->stage > STAGE_PAGED && watched->stage != STAGE_DONE)
        return false;

    mutex_lock(&lock);
    LIST_REMOVE(watched, link);
    *entry_of(space) = NULL;
    mutex_unlock(&lock);
    away_pages_free(&watched->late);
    origin_close(&watched->origin);
    free(watched);
    return true;
}

void cores_watch(struct space *space)
{
    static const struct exit_watch callbacks = {note_life, note_install, may_free};
    struct watched *watched = must_have(calloc(1, sizeof *watched));
    watched->space = space;
    watched->origin = origin_create();
    space->process.mailbox->core_tag = watched->origin.tag;

    mutex_lock(&lock);
    if (!exit_watch && stable_array_init(&by_descriptor, sizeof(struct watched *)) < 0)
        must_have(NULL);
    while (by_descriptor.last < (uint32_t)space->process.uffd)
        if (stable_array_append(&by_descriptor) == 0)
            must_have(NULL);
    *entry_of(space) = watched;
    LIST_INSERT_HEAD(&all, watched, link);
    exit_watch = &callbacks;
    mutex_unlock(&lock);

    /* A forked child has far pages from the start. */
    space_lock(space);
    note_life(space, true);
    space_unlock(space);
}

static bool has_exited(const struct watched *watched, int patience_ms)
{
    struct pollfd agent = {.fd = watched->space->process.socket, .events = POLLRDHUP};
    return poll(&agent, 1, patience_ms) == 1;
}

static bool is_any_pending(bool patient, bool crashed)
{
    struct watched *watched;
    SCOPED_MUTEX(&lock);
    LIST_FOREACH (watched, &all, link) {
        enum stage stage = watched->stage;
        if (stage == STAGE_PAGED || stage == STAGE_DUMPING
                ? has_exited(watched, 0) &&
                      (patient || (crashed && space_memory_has_gone(watched->space)))
                : stage == STAGE_SEARCHING || stage == STAGE_FILLING)
            break;
    }
    return watched != NULL;
}

void cores_await(bool crashed)
{
    for (uint64_t start = clock_now();
         is_any_pending(clock_now() - start < EXIT_PATIENCE, crashed);)
        clock_sleep(MILLISECOND);
}

void cores_abandon(void)
{
    /* For good: nothing may be freed now. */
    if (!mutex_lock_within(&lock, SECOND))
        return;
    mutex_forget_held();
    struct watched *watched;
    LIST_FOREACH (watched, &all, link) {
        enum stage stage = watched->stage;
        if (stage < STAGE_PAGED || stage > STAGE_SEARCHING ||
            !(has_exited(watched, 0) || origin_is_dying(&watched->origin)))
            continue;
        has_exited(watched, (int)(EXIT_PATIENCE / MILLISECOND));
        struct core_file core;
        char path[PATH_MAX];
        if (origin_find_core(&watched->origin, &core, path)) {
            completion_give_up(&core);
            core_file_close(&core);
            log_line(LOG_WARN, "'%s', the core of process %d, lacks some of its memory", path,
                     watched->space->process.pid);
        }
    }
}
