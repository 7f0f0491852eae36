#include "job/coredump/completion.h"

#include "base/stop.h"
#include "pager/kernel/mappings.h"
#include "store/encode/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_hole(const struct core_file *core, uint64_t offset)
{
    off_t data = lseek(core->descriptor, (off_t)offset, SEEK_DATA);
    return data < 0 ? errno == ENXIO : (uint64_t)data >= offset + PAGE_BYTES;
}

static bool read_page(const struct core_file *core, uint64_t offset, uint8_t bytes[PAGE_BYTES])
{
    return offset != 0 && pread(core->descriptor, bytes, PAGE_BYTES, (off_t)offset) == PAGE_BYTES;
}

/* Not every file system keeps holes. */
static bool has_data(const struct core_file *core, uint64_t offset)
{
    uint8_t bytes[PAGE_BYTES];
    return !is_hole(core, offset) && read_page(core, offset, bytes) && !page_is_zero(bytes);
}

void completion_add_doubtful(struct completion *completion, const struct away_page *page)
{
    /* Zeros will not do as a sign: the program may have had the time to write them. */
    uint64_t offset = core_file_locate(&completion->core, page->address);
    if (offset != 0 && is_hole(&completion->core, offset))
        away_pages_add_copy(&completion->pages, page->address, page->bytes);
}

static bool was_moved(const struct user_regs_struct *call, const struct range_set *mapped,
                      uint64_t address)
{
    return address - call->rdi < min_u64(call->rsi, call->rdx) &&
           !range_set_overlaps(mapped, range_of_pages(address, 1));
}

static void follow_remap(struct away_pages *pages, const struct user_regs_struct *call,
                         const struct range_set *mapped)
{
    bool is_unreported = false;
    for (size_t i = 0; i < pages->count && !is_unreported; i++)
        is_unreported = was_moved(call, mapped, pages->items[i].address);
    for (size_t i = 0; is_unreported && i < pages->count; i++) {
        uint64_t *address = &pages->items[i].address;
        if (was_moved(call, mapped, *address))
            *address += call->rax - call->rdi;
        else if (*address - call->rax < call->rdx)
            *address = UINT64_MAX; /* Its mapping has been replaced. */
    }
}

/* A thread that is killed in mremap() moves the mapping, but takes its event back. */
static void follow_unreported_remaps(struct completion *completion)
{
    const struct core_file *core = &completion->core;
    struct range_set mapped = range_set_on_heap();
    for (size_t i = 0; i < core->segment_count; i++)
        range_set_add(&mapped, core_file_mapped(core, i));
    for (size_t i = 0; i < core->thread_count; i++)
        if (core->threads[i].orig_rax == SYS_mremap && core->threads[i].rax < ADDRESS_LIMIT)
            follow_remap(&completion->pages, &core->threads[i], &mapped);
    range_set_free(&mapped);
}

static size_t count_below(const struct away_pages *pages, uint64_t address)
{
    size_t low = 0;
    for (size_t high = pages->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pages->items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The indices of the pages that a segment is to have. */
static struct range pages_of(const struct completion *completion, size_t segment)
{
    struct range dumped = core_file_dumped(&completion->core, segment);
    return (struct range){count_below(&completion->pages, dumped.start),
                          count_below(&completion->pages, dumped.end)};
}

static int discard(const struct core_file *core, struct error *error)
{
    int cause = errno;
    const char *state = ftruncate(core->descriptor, 0) == 0 ? "has been emptied" : "has zeros";
    return error_set(error, -EIO, "%s, and the file %s", strerror(cause), state);
}

int completion_begin(struct completion *completion, struct error *error)
{
    follow_unreported_remaps(completion);
    if (completion->pages.count > 0)
        qsort(completion->pages.items, completion->pages.count, sizeof(struct away_page),
              compare_u64);
    /* The others may have been hidden during the dump. */
    const struct core_file *core = &completion->core;
    for (size_t i = 0; i < core->segment_count; i++)
        if (!range_is_empty(core_file_dumped(core, i)) &&
            !core_file_show(core, i, range_is_empty(pages_of(completion, i)) ? UINT64_MAX : 0))
            return discard(core, error);
    return 0;
}

/* False if the core stops short of staging. A page that had not left yet reads as zeros there. */
static bool take_from_staging(const struct completion *completion, struct away_page *page)
{
    const struct core_file *core = &completion->core;
    page->bytes = must_have(malloc(PAGE_BYTES));
    return read_page(core,
                     core_file_locate(core, completion->staging + page->staged_at * PAGE_BYTES),
                     page->bytes);
}

/* The kernel does not count holes against the limit. */
static uint64_t pages_allowed(const struct completion *completion)
{
    struct stat status = {0};
    fstat(completion->core.descriptor, &status);
    uint64_t taken = min_u64((uint64_t)status.st_blocks * S_BLKSIZE, completion->limit);
    return completion->core.size <= completion->limit ? UINT64_MAX
                                                      : (completion->limit - taken) / PAGE_BYTES;
}

/* Gives offsets to a segment's pages. Returns the address at which it had to stop, if it did. */
static uint64_t plan(struct completion *completion, size_t segment, uint64_t *allowed)
{
    const struct core_file *core = &completion->core;
    const Elf64_Phdr *header = &core->segments[segment];
    for (struct range rest = pages_of(completion, segment); rest.start < rest.end; rest.start++) {
        struct away_page *page = &completion->pages.items[rest.start];
        uint64_t offset = header->p_offset + (page->address - header->p_vaddr);
        if (has_data(core, offset))
            continue;
        bool is_staged = !page->bytes && page->slot == NO_SLOT;
        if (*allowed == 0 || (is_staged && !take_from_staging(completion, page)))
            return page->address;
        --*allowed;
        page->offset = offset;
    }
    return UINT64_MAX;
}

static uint64_t first_unwritten(const struct completion *completion, struct range indices)
{
    for (uint64_t i = indices.start; i < indices.end; i++)
        if (completion->pages.items[i].offset != 0)
            return completion->pages.items[i].address;
    return UINT64_MAX;
}

/* It may hold what the program keeps out of cores. */
static void wipe_staging(const struct completion *completion)
{
    static const uint8_t zeros[PAGE_BYTES];
    const struct core_file *core = &completion->core;
    uint64_t start = core_file_locate(core, completion->staging);
    for (uint64_t at = start; start != 0 && at < start + STAGING_PAGES * PAGE_BYTES;
         at += PAGE_BYTES)
        if (has_data(core, at) && pwrite(core->descriptor, zeros, PAGE_BYTES, (off_t)at) < 0)
            break;
}

int completion_finish(struct completion *completion, struct error *error)
{
    const struct core_file *core = &completion->core;
    uint64_t *ends = must_have(calloc(core->segment_count, sizeof *ends));
    uint64_t allowed = pages_allowed(completion);
    bool is_cut = false;
    for (size_t i = 0; i < core->segment_count; i++) {
        ends[i] = plan(completion, i, &allowed);
        is_cut |= ends[i] != UINT64_MAX;
    }
    wipe_staging(completion);
    int status = away_pages_write(&completion->pages, core->descriptor, error);
    /* A network file system reports a full disk only at a close. */
    int copy = fcntl(core->descriptor, F_DUPFD_CLOEXEC, 0);
    bool is_stored = copy < 0 || close(copy) == 0;
    if (!is_stored)
        status = error_set(error, -EIO, "%s", strerror(errno));

    for (size_t i = 0; is_stored && i < core->segment_count; i++) {
        struct range indices = pages_of(completion, i);
        if (!range_is_empty(indices) &&
            !core_file_show(core, i, min_u64(ends[i], first_unwritten(completion, indices))))
            status = error_set(error, -EIO, "%s", strerror(errno));
    }
    free(ends);
    return status == 0 && is_cut
               ? error_set(error, -EFBIG, "`ulimit -c` or the disk has no room for the rest")
               : status;
}

void completion_give_up(const struct core_file *core)
{
    for (size_t i = 0; i < core->segment_count; i++) {
        const Elf64_Phdr *header = &core->segments[i];
        bool has_blank = false;
        for (uint64_t at = 0; !has_blank && at < range_bytes(core_file_dumped(core, i));
             at += PAGE_BYTES)
            has_blank = !has_data(core, header->p_offset + at);
        /* The dump may still be going on. */
        bool is_unfinished = range_bytes(core_file_dumped(core, i)) < header->p_filesz;
        if (header->p_type == PT_LOAD && (has_blank || is_unfinished) &&
            !core_file_show(core, i, 0)) {
            discard(core, &(struct error){""});
            return;
        }
    }
}
