#include "malloc_tuning.h"

#include "attach/join/text.h"
#include "base/units.h"
#include "libc/next.h"

#include <string.h>

#define DEFAULT_STEP (128 * KIB)
#define LARGEST_STEP (64 * MIB)
#define LARGEST_THRESHOLD (32 * MIB)
enum {
    HEAP_PER_STEP = 16
};

static _Atomic size_t step = DEFAULT_STEP;
static _Atomic size_t threshold = DEFAULT_STEP;
static _Atomic bool has_taken_over;
static _Atomic bool program_tunes; /* Then glibc's threshold would not slide either. */
static _Atomic bool wants_huge_pages;

/* As glibc does, before the program can change its environment. */
__attribute__((constructor)) static void read_huge_page_tunable(void)
{
    static const char wanted[] = "glibc.malloc.hugetlb=1";
    const char *tunables = text_find_variable(environ, "GLIBC_TUNABLES");
    const char *found = tunables ? strstr(tunables, wanted) : NULL;
    wants_huge_pages = found && strcspn(found, ":") == strlen(wanted);
}

bool tuning_wants_huge_pages(void)
{
    return wants_huge_pages;
}

static bool environment_tunes(void)
{
    static const char *const names[][2] = {
        {"MALLOC_TOP_PAD_", "malloc.top_pad"},
        {"MALLOC_TRIM_THRESHOLD_", "malloc.trim_threshold"},
        {"MALLOC_MMAP_THRESHOLD_", "malloc.mmap_threshold"},
        {"MALLOC_MMAP_MAX_", "malloc.mmap_max"},
    };
    const char *tunables = text_find_variable(environ, "GLIBC_TUNABLES");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_find_variable(environ, names[i][0]) || (tunables && strstr(tunables, names[i][1])))
            return true;
    return false;
}

static void apply_threshold(void)
{
    if (!has_taken_over || program_tunes)
        return;
    next()->mallopt(M_MMAP_THRESHOLD, (int)threshold);
    next()->mallopt(M_TRIM_THRESHOLD, (int)(2 * max_u64(threshold, step)));
}

void tuning_note_heap(size_t bytes)
{
    size_t wanted = min_u64(bytes / HEAP_PER_STEP, LARGEST_STEP);
    if (wanted < 2 * step && (wanted < LARGEST_STEP || step >= LARGEST_STEP))
        return;
    step = wanted;
    if (!atomic_exchange(&has_taken_over, true) && environment_tunes())
        program_tunes = true;
    next()->mallopt(M_TOP_PAD, (int)wanted);
    apply_threshold();
}

void tuning_note_freed_mapping(size_t bytes)
{
    if (bytes <= threshold || bytes > LARGEST_THRESHOLD)
        return;
    threshold = bytes;
    apply_threshold();
}

HOOK int mallopt(int parameter, int value)
{
    if (parameter == M_TOP_PAD && value > 0)
        step = (size_t)value;
    if (parameter == M_TOP_PAD || parameter == M_TRIM_THRESHOLD || parameter == M_MMAP_THRESHOLD ||
        parameter == M_MMAP_MAX)
        program_tunes = true;
    return next()->mallopt(parameter, value);
}
