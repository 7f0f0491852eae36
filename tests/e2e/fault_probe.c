/*
 * Linked into a pager, this watches what its handlers do, and writes $PROBE_FILE when it ends. The
 * program's calls and layout events are not faults, so what is done for them is left out.
 */

#include "pager/fault/faults.h"
#include "pager/fault/mailbox_requests.h"
#include "pager/kernel/threads.h"
#include "pager/space/layout_events.h"

#include <dlfcn.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
/* Libraries must find these too. */
#define EXPORTED __attribute__((visibility("default")))

WRAP(mailbox_requests_answer);
WRAP(faults_serve);
WRAP(fetcher_advance);
WRAP(inbox_post);
WRAP(layout_read);
WRAP(layout_settle);
WRAP(read);
WRAP(reader_decode);
WRAP(reader_release);
WRAP(reader_start);
WRAP(space_lock);
WRAP(threads_count);
WRAP(uffd_install);
WRAP(uffd_wake);
WRAP(waker_maintain);

__typeof__(malloc) __libc_malloc;
__typeof__(calloc) __libc_calloc;
__typeof__(realloc) __libc_realloc;
__typeof__(memalign) __libc_memalign;

static struct {
    _Atomic uint64_t faults;
    _Atomic uint64_t pages;
    _Atomic uint64_t handed_over;
    _Atomic uint64_t allocations_before_waking;
    _Atomic uint64_t allocations_after_waking;
    _Atomic uint64_t allocations_after_misses; /* Of those. */
    _Atomic uint64_t process_locks;
    _Atomic uint64_t shared_locks;
    _Atomic uint64_t most_in_flight;
    _Atomic uint64_t wakings_withheld;
} seen;

static _Thread_local struct {
    struct handler *handler; /* NULL in other threads. */
    bool is_reading_messages;
    bool is_landing;
    bool is_off_path;
    bool has_just_woken;
    const pthread_mutex_t *process_lock;
    uint64_t in_flight;
} self;

static const struct pager *_Atomic probed_pager;

/* The last fault that was read, and by whom. */
static _Atomic uint64_t fault_address;
static const void *_Atomic fault_reader;

static __typeof__(pthread_mutex_lock) *real_mutex_lock;
static __typeof__(pthread_rwlock_rdlock) *real_read_lock;
static __typeof__(pthread_rwlock_wrlock) *real_write_lock;

static bool is_on_path(void)
{
    return self.handler && !self.is_off_path;
}

static void note_allocation(void)
{
    if (!is_on_path())
        return;
    ++*(self.has_just_woken ? &seen.allocations_after_waking : &seen.allocations_before_waking);
    seen.allocations_after_misses += self.has_just_woken && self.is_landing;
}

EXPORTED void *malloc(size_t size)
{
    note_allocation();
    return __libc_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    note_allocation();
    return __libc_calloc(nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    note_allocation();
    return __libc_realloc(ptr, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    note_allocation();
    return __libc_memalign(alignment, size);
}

EXPORTED void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    note_allocation();
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

static void note_lock(const void *lock)
{
    if (!is_on_path())
        return;
    if (lock == self.process_lock)
        seen.process_locks++;
    else if ((uintptr_t)lock - (uintptr_t)self.handler >= malloc_usable_size(self.handler))
        seen.shared_locks++;
}

/* Each is first needed before the pager has threads. */
static void find_locks(void)
{
    if (real_mutex_lock)
        return;
    real_read_lock = dlsym(RTLD_NEXT, "pthread_rwlock_rdlock");
    real_write_lock = dlsym(RTLD_NEXT, "pthread_rwlock_wrlock");
    real_mutex_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    find_locks();
    note_lock(mutex);
    return real_mutex_lock(mutex);
}

EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    find_locks();
    note_lock(rwlock);
    return real_read_lock(rwlock);
}

EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    find_locks();
    note_lock(rwlock);
    return real_write_lock(rwlock);
}

void __wrap_space_lock(struct space *space)
{
    self.process_lock = &space->lock.plain;
    __real_space_lock(space);
}

ssize_t __wrap_read(int descriptor, void *buffer, size_t bytes)
{
    ssize_t length = __real_read(descriptor, buffer, bytes);
    const struct uffd_msg *message = buffer;
    if (!self.is_reading_messages || length != sizeof *message)
        return length;
    self.is_off_path = message->event != UFFD_EVENT_PAGEFAULT;
    if (!self.is_off_path) {
        seen.faults++;
        fault_reader = &self;
        fault_address = page_floor(message->arg.pagefault.address);
    }
    return length;
}

size_t __wrap_layout_read(struct space *space, size_t most)
{
    self.is_reading_messages = true;
    size_t count = __real_layout_read(space, most);
    self.is_reading_messages = self.is_off_path = false;
    return count;
}

bool __wrap_layout_settle(struct space *space)
{
    bool was_off_path = self.is_off_path;
    self.is_off_path = true;
    bool settled = __real_layout_settle(space);
    self.is_off_path = was_off_path;
    return settled;
}

/* Only a layout event that is pending makes it count them. */
size_t __wrap_threads_count(pid_t process, pid_t ignored, const char *states)
{
    bool was_off_path = self.is_off_path;
    self.is_off_path = true;
    size_t count = __real_threads_count(process, ignored, states);
    self.is_off_path = was_off_path;
    return count;
}

bool __wrap_mailbox_requests_answer(struct fetcher *fetcher, struct space *space)
{
    self.is_off_path = true;
    bool answered = __real_mailbox_requests_answer(fetcher, space);
    self.is_off_path = false;
    return answered;
}

size_t __wrap_faults_serve(struct fetcher *fetcher, struct space *space)
{
    size_t count = __real_faults_serve(fetcher, space);
    self.has_just_woken = false;
    return count;
}

bool __wrap_fetcher_advance(struct fetcher *fetcher)
{
    self.handler = fetcher->pager->handlers[fetcher->index];
    probed_pager = fetcher->pager;
    self.is_landing = true;
    bool any = __real_fetcher_advance(fetcher);
    self.is_landing = self.has_just_woken = false;
    return any;
}

void __wrap_reader_start(struct reader *reader, struct fetch *fetch)
{
    self.has_just_woken = false;
    if (self.handler && fetch->capacity == 1 && ++self.in_flight > seen.most_in_flight)
        seen.most_in_flight = self.in_flight;
    __real_reader_start(reader, fetch);
}

int __wrap_reader_decode(struct reader *reader, struct fetch *fetch, const uint8_t **pages,
                         struct error *error)
{
    self.has_just_woken = false;
    return __real_reader_decode(reader, fetch, pages, error);
}

void __wrap_reader_release(struct reader *reader, struct fetch *fetch)
{
    self.in_flight -= self.handler && fetch->capacity == 1;
    __real_reader_release(reader, fetch);
}

enum install_outcome __wrap_uffd_install(int uffd, uint64_t address, const uint8_t *bytes,
                                         uint32_t count, bool wakes, uint32_t *installed)
{
    if (bytes && fault_address - address < count * PAGE_BYTES && fault_reader != &self)
        seen.handed_over++;
    enum install_outcome outcome =
        __real_uffd_install(uffd, address, bytes, count, wakes, installed);
    seen.pages += *installed;
    self.has_just_woken |= *installed > 0;
    return outcome;
}

uint32_t __wrap_inbox_post(struct space *space, struct range home, const uint8_t *bytes,
                           struct placement placement)
{
    uint32_t posted = __real_inbox_post(space, home, bytes, placement);
    seen.pages += posted;
    self.has_just_woken |= posted > 0;
    return posted;
}

/* Between faults. It may start a thread. */
void __wrap_waker_maintain(struct waker *waker)
{
    self.is_off_path = true;
    __real_waker_maintain(waker);
    self.is_off_path = self.has_just_woken = false;
}

void __wrap_uffd_wake(int uffd, struct range range)
{
    /* As if other programs had taken the waker's core just then. */
    if (sched_getscheduler(0) == SCHED_IDLE && getenv("PROBE_STARVES_WAKER")) {
        seen.wakings_withheld++;
        while (!probed_pager->closing)
            usleep(1000);
    }
    __real_uffd_wake(uffd, range);
    self.has_just_woken = true;
}

__attribute__((destructor)) static void report(void)
{
    const char *path = getenv("PROBE_FILE");
    FILE *file = path ? fopen(path, "we") : NULL;
    if (!file)
        return;
#define FIELD(name) fprintf(file, ", \"" #name "\": %llu", (unsigned long long)seen.name)
    fprintf(file, "{\"faults\": %llu", (unsigned long long)seen.faults);
    FIELD(pages);
    FIELD(handed_over);
    FIELD(allocations_before_waking);
    FIELD(allocations_after_waking);
    FIELD(allocations_after_misses);
    FIELD(process_locks);
    FIELD(shared_locks);
    FIELD(most_in_flight);
    FIELD(wakings_withheld);
    fputs("}\n", file);
    fclose(file);
}
