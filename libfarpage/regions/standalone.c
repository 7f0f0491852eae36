#include "regions/standalone.h"

#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "attach/join/text.h"
#include "base/mutex.h"
#include "settings/table.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct mutex lock;
static LIST_HEAD(, farpage_region) regions;
static _Atomic pid_t owner; /* 0 until the first region is asked for. */
static int watch_status;

bool standalone_is_stray(void)
{
    return owner != 0 && owner != getpid();
}

/* The program may have advised otherwise, as an RDMA library does when it lets go of a buffer. */
static void before_fork(void)
{
    mutex_lock(&lock);
    struct farpage_region *region;
    LIST_FOREACH (region, &regions, link)
        madvise(region->address, region->bytes, MADV_DONTFORK);
}

static void after_fork_in_parent(void)
{
    mutex_unlock(&lock);
}

/* The holes are plugged, or a later mapping would answer to the regions' addresses. */
static void after_fork_in_child(void)
{
    struct farpage_region *region;
    LIST_FOREACH (region, &regions, link) {
        region->inherited = true;
        (void)mmap(region->address, region->bytes, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    }
    attachment_disown();
    owner = getpid();
    mutex_unlock(&lock);
}

__attribute__((constructor)) static void note_cpus(void)
{
    agent_note_cpus();
}

static void watch_process(void)
{
    owner = getpid();
    if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0 ||
        atexit(membership_leave) != 0)
        watch_status = -ENOMEM;
}

/* The pager takes its settings as variables. */
static int join_job(const char *const *settings, struct error *error)
{
    size_t count = text_count((char *const *)settings);
    char **variables = calloc(count + 1, sizeof *variables);
    if (!variables)
        return out_of_memory(error);
    size_t made = 0;
    for (const char *value; made < count; made++) {
        const struct option_spec *setting = settings_find(settings[made], &value);
        if (asprintf(&variables[made], "%s=%s", setting->variable, value) < 0)
            break;
    }
    int status = made < count ? out_of_memory(error) : membership_try_join(variables, error);
    while (made > 0)
        free(variables[--made]);
    free(variables);
    return status;
}

int standalone_add(struct farpage_region *region, const char *const *settings, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    if (watch_status < 0)
        return out_of_memory(error);
    if (standalone_is_stray())
        return error_set(
            error, -ECHILD,
            "a child of a process with regions can have its own only if fork() made it");
    SCOPED_MUTEX(&lock);
    int status = join_job(settings, error);
    if (status == 0)
        status = attachment_demand(error);
    if (status == 0)
        status = region_map(region, error);
    if (status < 0)
        return status;

    /* Nothing would serve a child's faults, so it would read far pages as zeros. */
    if (madvise(region->address, region->bytes, MADV_DONTFORK) != 0) {
        status = error_set(error, -errno, "cannot keep a region from child processes: %s",
                           strerror(errno));
        munmap(region->address, region->bytes);
        return status;
    }
    madvise(region->address, region->bytes, MADV_NOHUGEPAGE);
    uint64_t start = (uint64_t)region->address;
    attachment_go_unhooked();
    attachment_cover((struct range){start, start + region->bytes}, start + region->bytes);
    region->standalone = true;
    LIST_INSERT_HEAD(&regions, region, link);
    return 0;
}

void standalone_remove(struct farpage_region *region)
{
    SCOPED_MUTEX(&lock);
    LIST_REMOVE(region, link);
    uint64_t start = (uint64_t)region->address;
    attachment_forget((struct range){start, start + region->bytes});
    munmap(region->address, region->bytes);
}
