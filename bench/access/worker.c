/* The program that `farpage-bench access` measures. Its standard input is a struct trial. */

#include "../process/child.h"
#include "../workload/splitmix.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "contract/message.h"
#include "contract/procfs.h"
#include "trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    VERIFIED_RUNS = 256,
    VERIFIED_RUN_PAGES = 64,
    CLOCK_READINGS_PER_FAULT = 20,
    PAGE_WORDS = PAGE_BYTES / sizeof(uint64_t),
};

/*
 * The worker's memory. Every word follows from its place, and the first of each page also counts
 * the writes to that page. `writes` counts them again outside that memory, which shows a stale
 * page.
 */
struct working_set {
    uint64_t *words;
    _Atomic uint32_t *writes;
    uint32_t writers;
};

/* Maps and fills it, for as long as the process lives. */
static int working_set_create(struct working_set *set, uint64_t pages, uint32_t writers)
{
    int access = PROT_READ | PROT_WRITE;
    void *writes = mmap(NULL, pages * sizeof *set->writes, access,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    void *words =
        mmap(NULL, pages * PAGE_BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (writes == MAP_FAILED || words == MAP_FAILED)
        return -errno;
    *set = (struct working_set){.words = words, .writes = writes, .writers = writers};
    for (uint64_t word = 0; word < pages * PAGE_WORDS; word++)
        set->words[word] = splitmix64(word);
    return 0;
}

static bool word_holds(const struct working_set *set, uint64_t word)
{
    return ((const volatile uint64_t *)set->words)[word] == splitmix64(word);
}

static bool middle_and_end_hold(const struct working_set *set, uint64_t page)
{
    return word_holds(set, page * PAGE_WORDS + PAGE_WORDS / 2) &&
           word_holds(set, page * PAGE_WORDS + PAGE_WORDS - 1);
}

/* Only while nobody writes. */
static bool count_holds(const struct working_set *set, uint64_t page)
{
    uint64_t first = page * PAGE_WORDS;
    return ((const volatile uint64_t *)set->words)[first] == splitmix64(first) + set->writes[page];
}

/* These three return whether what they saw was right. The first two look at three words. */
static bool working_set_read(const struct working_set *set, uint64_t page)
{
    return count_holds(set, page) && middle_and_end_hold(set, page);
}

/* The write comes first, so that the fault is a write fault. */
static bool working_set_write(const struct working_set *set, uint64_t page)
{
    uint64_t first = page * PAGE_WORDS;
    uint64_t least = set->writes[page];
    uint64_t seen = __atomic_fetch_add(&set->words[first], 1, __ATOMIC_SEQ_CST) - splitmix64(first);
    /* Each other writer may have counted in the page and not yet outside it. */
    uint64_t most = (uint64_t)set->writes[page]++ + set->writers - 1;
    return seen >= least && seen <= most && middle_and_end_hold(set, page);
}

static bool working_set_verify(const struct working_set *set, uint64_t page)
{
    for (uint64_t word = 1; word < PAGE_WORDS; word++)
        if (!word_holds(set, page * PAGE_WORDS + word))
            return false;
    return count_holds(set, page);
}

static struct trial *trial;
static struct working_set set;
static uint64_t fault_threshold;

/* The main thread meets the others here around each part, and sets `deadline` in between. */
static pthread_barrier_t barrier;
static uint64_t deadline;
static pthread_mutex_t results_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_access_end;

static void require(int status, const char *action)
{
    if (status >= 0)
        return;
    log_line(LOG_ERROR, "the worker cannot %s: %s", action, strerror(-status));
    _exit(EXIT_FARPAGE);
}

static void require_right_data(bool right, uint64_t page)
{
    if (right)
        return;
    log_line(LOG_ERROR, "page %" PRIu64 " of the worker's heap holds wrong data", page);
    _exit(EXIT_FARPAGE);
}

/* No hit takes this long and no fault less. An emulator slows both, as it does the clock. */
static uint64_t find_fault_threshold(void)
{
    uint64_t reading = UINT64_MAX;
    for (int i = 0; i < 1000; i++) {
        uint64_t start = clock_now();
        reading = min_u64(reading, clock_now() - start);
    }
    return max_u64(2 * MICROSECOND, CLOCK_READINGS_PER_FAULT * reading);
}

static uint64_t access_until_deadline(struct walk *walk, uint64_t most, struct latencies *faults)
{
    bool writes = trial->plan.writes;
    uint64_t accesses = 0;
    for (uint64_t start = clock_now(); accesses < most && start < deadline; accesses++) {
        uint64_t page = walk_next(walk);
        require_right_data(writes ? working_set_write(&set, page) : working_set_read(&set, page),
                           page);
        uint64_t end = clock_now();
        if (end - start >= fault_threshold)
            latencies_add(faults, end - start);
        start = end;
    }
    return accesses;
}

static void *run_thread(void *argument)
{
    uint32_t thread = (uint32_t)(uintptr_t)argument;
    const struct workload *workload = &trial->plan.workload;
    struct latencies faults = {0};
    struct walk walk;
    walk_start(&walk, workload, thread);

    pthread_barrier_wait(&barrier);
    trial->warm_up_accesses[thread] =
        access_until_deadline(&walk, walk_warm_up_steps(workload), &faults);
    memset(&faults, 0, sizeof faults);
    pthread_barrier_wait(&barrier);

    pthread_barrier_wait(&barrier);
    trial->timed_accesses[thread] = access_until_deadline(&walk, UINT64_MAX, &faults);
    uint64_t end = clock_now();
    pthread_mutex_lock(&results_lock);
    last_access_end = max_u64(last_access_end, end);
    latencies_merge(&trial->faults, &faults);
    pthread_mutex_unlock(&results_lock);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static int read_kernel(struct trial_totals *totals)
{
    static const char key[] = "\npswpin ";
    char text[16 * KIB];
    int status = procfs_read(AT_FDCWD, "/proc/vmstat", text, sizeof text) > 0 ? 0 : -EIO;
    const char *line = strstr(text, key);
    totals->pages_swapped_in = line ? strtoull(line + strlen(key), NULL, 10) : 0;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    totals->major_faults = (uint64_t)usage.ru_majflt;
    return status;
}

static int read_pager(struct trial_totals *totals)
{
    struct ticket ticket;
    const char *value = getenv(TICKET_VARIABLE);
    const char *path = getenv("FARPAGE_STATS");
    if (!value || !path || !ticket_parse(value, &ticket))
        return -ESRCH;
    int socket = message_connect(&ticket);
    if (socket < 0)
        return socket;
    struct message report = {.kind = MESSAGE_REPORT};
    int status = message_greet(socket, &ticket, &report, NULL);
    close(socket);
    if (status < 0)
        return status;
    totals->pager_cpu_time = cpu_time_of(ticket.pager_pid);
    totals->server_cpu_time = cpu_time_of(trial->plan.server);
    return procfs_read(AT_FDCWD, path, totals->statistics, sizeof totals->statistics) ? 0 : -EIO;
}

/* It allocates nothing, so it causes no faults of its own. */
static void read_totals(struct trial_totals *totals)
{
    totals->program_cpu_time = cpu_time_of(getpid());
    require(trial->plan.native ? read_kernel(totals) : read_pager(totals), "read the counters");
}

/* Returns when the part began. */
static uint64_t run_part(uint64_t duration)
{
    uint64_t start = clock_now();
    deadline = start + duration;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return start;
}

/* In runs, so that a distant server does not make this the longest part. */
static void verify_sample(uint64_t pages)
{
    uint64_t runs = (pages + VERIFIED_RUN_PAGES - 1) / VERIFIED_RUN_PAGES;
    for (uint64_t run = 0; run < min_u64(runs, VERIFIED_RUNS); run++) {
        uint64_t first = permute((run + trial->plan.workload.seed * VERIFIED_RUNS) % runs, runs) *
                         VERIFIED_RUN_PAGES;
        for (uint64_t page = first; page < min_u64(first + VERIFIED_RUN_PAGES, pages); page++) {
            require_right_data(working_set_verify(&set, page), page);
            trial->pages_verified++;
        }
    }
}

static int map_trial(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0 || status.st_size != sizeof *trial)
        return -EINVAL;
    int file = open("/proc/self/fd/0", O_RDWR | O_CLOEXEC);
    if (file < 0)
        return -errno;
    trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    close(file);
    return trial == MAP_FAILED ? -ENOMEM : 0;
}

int main(void)
{
    log_configure("farpage-bench", LOG_WARN, NULL);
    require(map_trial(), "read a plan from `farpage-bench access`");
    const struct trial_plan *plan = &trial->plan;
    uint32_t thread_count = plan->workload.threads;
    fault_threshold = find_fault_threshold();
    require(working_set_create(&set, plan->workload.pages, thread_count), "map its heap");

    pthread_t threads[MAX_WORKER_THREADS];
    pthread_barrier_init(&barrier, NULL, thread_count + 1);
    for (uint32_t i = 0; i < thread_count; i++)
        require(-pthread_create(&threads[i], NULL, run_thread, (void *)(uintptr_t)i),
                "start a thread");
    run_part(plan->warm_up_limit);
    read_totals(&trial->before);
    uint64_t start = run_part(plan->duration);
    read_totals(&trial->after);
    trial->wall_time = last_access_end - start;
    for (uint32_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);

    verify_sample(plan->workload.pages);
    return 0;
}
