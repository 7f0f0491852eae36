#pragma once

#include <stdint.h>

/* Memory that the budget does not cover. Recordings keep this order, so add at the end. */
enum unpaged_kind {
    UNPAGED_STATIC,
    UNPAGED_STACK,
    UNPAGED_SHARED,
    UNPAGED_FILE,
    UNPAGED_HUGETLB,
    UNPAGED_HEAP,
    UNPAGED_SMALL,
    UNPAGED_PAGE_TABLES,
    UNPAGED_KINDS,
};

/* The bytes that a job takes from this machine's RAM. A page that processes share counts once. */
struct footprint {
    uint64_t total;
    uint64_t pager; /* With the embedded store and the launcher. */
    uint64_t unpaged;
    uint64_t kinds[UNPAGED_KINDS];
};

struct unpaged_names {
    const char *key; /* In JSON. */
    const char *peak_key;
    const char *words;
};

static inline const struct unpaged_names *unpaged_names(enum unpaged_kind kind)
{
#define NAMES(key, words)                                            \
    {                                                                \
        "unpaged_" key "_bytes", "peak_unpaged_" key "_bytes", words \
    }
    static const struct unpaged_names names[UNPAGED_KINDS] = {
        [UNPAGED_STATIC] = NAMES("static", "static data"),
        [UNPAGED_STACK] = NAMES("stack", "stacks"),
        [UNPAGED_SHARED] = NAMES("shared", "shared memory"),
        [UNPAGED_FILE] = NAMES("file", "private copies of file pages"),
        [UNPAGED_HUGETLB] = NAMES("hugetlb", "hugetlb pages"),
        [UNPAGED_HEAP] = NAMES("heap", "heap out of reach"),
        [UNPAGED_SMALL] = NAMES("small_process", "small processes"),
        [UNPAGED_PAGE_TABLES] = NAMES("page_table", "page tables"),
    };
#undef NAMES
    return &names[kind];
}

static inline enum unpaged_kind unpaged_largest(const uint64_t kinds[UNPAGED_KINDS])
{
    enum unpaged_kind largest = 0;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        if (kinds[kind] > kinds[largest])
            largest = kind;
    return largest;
}
