#include "working_set.h"

#include "base/units.h"
#include "../workload/splitmix.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    PAGE_WORDS = PAGE_BYTES / sizeof(uint64_t)
};

int heap_create(struct heap *heap, uint64_t pages, uint32_t writers)
{
    int access = PROT_READ | PROT_WRITE;
    void *writes = mmap(NULL, pages * sizeof *heap->writes, access,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    void *words =
        mmap(NULL, pages * PAGE_BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (writes == MAP_FAILED || words == MAP_FAILED)
        return -errno;
    *heap = (struct heap){.words = words, .writes = writes, .writers = writers};
    for (uint64_t word = 0; word < pages * PAGE_WORDS; word++)
        heap->words[word] = scramble(word);
    return 0;
}

static bool word_holds(const struct heap *heap, uint64_t word)
{
    return ((const volatile uint64_t *)heap->words)[word] == scramble(word);
}

static bool middle_and_end_hold(const struct heap *heap, uint64_t page)
{
    return word_holds(heap, page * PAGE_WORDS + PAGE_WORDS / 2) &&
           word_holds(heap, page * PAGE_WORDS + PAGE_WORDS - 1);
}

/* Only while nobody writes. */
static bool count_holds(const struct heap *heap, uint64_t page)
{
    uint64_t first = page * PAGE_WORDS;
    return ((const volatile uint64_t *)heap->words)[first] == scramble(first) + heap->writes[page];
}

bool heap_read(const struct heap *heap, uint64_t page)
{
    return count_holds(heap, page) && middle_and_end_hold(heap, page);
}

/* The write comes first, so that the fault is a write fault. */
bool heap_write(const struct heap *heap, uint64_t page)
{
    uint64_t first = page * PAGE_WORDS;
    uint64_t least = heap->writes[page];
    uint64_t seen = __atomic_fetch_add(&heap->words[first], 1, __ATOMIC_SEQ_CST) - scramble(first);
    /* Each other writer may have counted in the page and not yet outside it. */
    uint64_t most = (uint64_t)heap->writes[page]++ + heap->writers - 1;
    return seen >= least && seen <= most && middle_and_end_hold(heap, page);
}

bool heap_verify(const struct heap *heap, uint64_t page)
{
    for (uint64_t word = 1; word < PAGE_WORDS; word++)
        if (!word_holds(heap, page * PAGE_WORDS + word))
            return false;
    return count_holds(heap, page);
}
