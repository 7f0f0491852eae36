#include "working_set.h"

#include "../workload/splitmix.h"
#include "base/units.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    PAGE_WORDS = PAGE_BYTES / sizeof(uint64_t)
};

int working_set_create(struct working_set *set, uint64_t pages, uint32_t writers)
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

bool working_set_read(const struct working_set *set, uint64_t page)
{
    return count_holds(set, page) && middle_and_end_hold(set, page);
}

/* The write comes first, so that the fault is a write fault. */
bool working_set_write(const struct working_set *set, uint64_t page)
{
    uint64_t first = page * PAGE_WORDS;
    uint64_t least = set->writes[page];
    uint64_t seen = __atomic_fetch_add(&set->words[first], 1, __ATOMIC_SEQ_CST) - splitmix64(first);
    /* Each other writer may have counted in the page and not yet outside it. */
    uint64_t most = (uint64_t)set->writes[page]++ + set->writers - 1;
    return seen >= least && seen <= most && middle_and_end_hold(set, page);
}

bool working_set_verify(const struct working_set *set, uint64_t page)
{
    for (uint64_t word = 1; word < PAGE_WORDS; word++)
        if (!word_holds(set, page * PAGE_WORDS + word))
            return false;
    return count_holds(set, page);
}
