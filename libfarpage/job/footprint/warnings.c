#include "job/footprint/warnings.h"

#include "base/log.h"
#include "base/quantity.h"

#include <stdio.h>

/* Unpaged memory matters from the larger of these. An ordinary job can have 20 MiB. */
#define LEAST_UNPAGED (32 * MIB)
#define LEAST_HOLDING (256 * KIB)
enum {
    BUDGET_PER_UNPAGED = 8
};

struct holders {
    uint64_t bytes;
    size_t count;
    const struct member *largest;
    uint64_t largest_bytes;
};

static void add_holder(struct holders *holders, const struct member *member, uint64_t bytes)
{
    if (bytes == 0)
        return;
    holders->bytes += bytes;
    holders->count += bytes >= LEAST_HOLDING || member->portion.kinds[UNPAGED_SMALL] == bytes;
    if (bytes > holders->largest_bytes) {
        holders->largest = member;
        holders->largest_bytes = bytes;
    }
}

/*
 * A large process without the shim has been named already, or has asked for regions alone. Page
 * tables grow with any paged heap. The kind is not known until a walk has seen the memory.
 */
static uint64_t bytes_to_name(const struct member *member, enum unpaged_kind kind)
{
    if (member->is_absent || kind == UNPAGED_PAGE_TABLES)
        return 0;
    if (kind == UNPAGED_SMALL)
        return member->portion.kinds[kind];
    const struct walk *walk = &member->walk;
    if (!walk->has_shim)
        return 0;
    if (kind == UNPAGED_HUGETLB)
        return member->status.hugetlb;
    uint64_t seen = walk->portion.kinds[kind];
    return min_u64(member->portion.kinds[kind], seen + seen / 2);
}

static void warn_of_kind(enum unpaged_kind kind, const struct holders *holders, uint64_t bytes,
                         uint64_t budget)
{
    char others[64] = "";
    if (holders->count > 1)
        snprintf(others, sizeof others, " and %zu more", holders->count - 1);
    log_line(LOG_WARN,
             "the job is over its budget of %s: farpage does not page %s, with at least %s in '%s' "
             "(process %d)%s",
             SIZE_TEXT(budget), unpaged_names(kind)->words, SIZE_TEXT(bytes),
             holders->largest->status.name, holders->largest->pid, others);
}

static void warn_of_unpaged(struct warnings *given, const struct sampler *sampler, uint64_t budget)
{
    struct holders holders[UNPAGED_KINDS] = {0};
    uint64_t kinds[UNPAGED_KINDS];
    uint64_t all = 0;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++) {
        for (size_t i = 0; i < sampler->processes.count; i++)
            add_holder(&holders[kind], &sampler->processes.items[i],
                       bytes_to_name(&sampler->processes.items[i], kind));
        kinds[kind] = min_u64(holders[kind].bytes, sampler->footprint.kinds[kind]);
        all += kinds[kind];
    }
    uint64_t least = max_u64(LEAST_UNPAGED, budget / BUDGET_PER_UNPAGED);
    if (all < least || sampler->paged + all <= budget)
        return;
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++) {
        if (given->of_kind[kind] || (kinds[kind] < least && kind != unpaged_largest(kinds)))
            continue;
        given->of_kind[kind] = true;
        warn_of_kind(kind, &holders[kind], kinds[kind], budget);
    }
}

static void warn_of_stopped(struct warnings *given, const struct sampler *sampler, uint64_t budget)
{
    const struct budget *pages = &sampler->pager->budget;
    if (given->of_stopped || budget_strict_room(pages) >= 0 ||
        budget_room(pages) == budget_strict_room(pages) || sampler->footprint.total <= budget)
        return;
    struct holders stopped = {0};
    for (size_t i = 0; i < sampler->processes.count; i++) {
        const struct member *member = &sampler->processes.items[i];
        if (member->status.is_stopped && member->charge.is_stalled)
            add_holder(&stopped, member, member->portion.paged);
    }
    if (!stopped.largest || stopped.bytes < budget / BUDGET_PER_UNPAGED)
        return;
    given->of_stopped = true;
    log_line(LOG_WARN,
             "the job is over its budget of %s: %s cannot leave while '%s' (process %d)%s stopped",
             SIZE_TEXT(budget), SIZE_TEXT(stopped.bytes), stopped.largest->status.name,
             stopped.largest->pid, stopped.count > 1 ? " and others are" : " is");
}

void warnings_give(struct warnings *given, const struct sampler *sampler)
{
    uint64_t budget = (uint64_t)sampler->pager->budget.limit * PAGE_BYTES;
    warn_of_unpaged(given, sampler, budget);
    warn_of_stopped(given, sampler, budget);
}
