#include "job/footprint/estimate.h"

#include "contract/mailbox.h"

#include <string.h>

/* A process attaches at 8 MiB of heap, and has some data and stack beside that. */
#define SMALL_PROCESS_BYTES (12 * MIB)
#define LEAST_CHANGE (2 * MIB)
#define LEAST_CHANGE_IN_WALK (256 * KIB)

static uint64_t excess(uint64_t value, uint64_t over)
{
    return value > over ? value - over : 0;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return max_u64(a, b) - min_u64(a, b);
}

static uint64_t uncharged(const struct member *member)
{
    return excess(member->status.anonymous, member->charge.bytes);
}

static bool is_small(const struct member *member)
{
    return !member->charge.is_attached && member->status.anonymous < SMALL_PROCESS_BYTES;
}

uint64_t estimate_shared(const struct member *member)
{
    return excess(member->status.shared, member->charge.is_attached ? sizeof(struct mailbox) : 0);
}

uint64_t estimate_growth(const struct member *member)
{
    return excess(uncharged(member), member->walk.uncharged) +
           excess(estimate_shared(member) + member->status.hugetlb, member->walk.shared);
}

static bool has_changed(uint64_t before, uint64_t now)
{
    return distance(before, now) > max_u64(LEAST_CHANGE, before / 4);
}

bool estimate_is_stale(const struct member *member)
{
    const struct walk *walk = &member->walk;
    if (walk->was_sharing || walk->was_changing ||
        has_changed(walk->shared, estimate_shared(member) + member->status.hugetlb))
        return true;
    if (is_small(member))
        return member->is_fork && !walk->is_done;
    return walk->portion.kinds[UNPAGED_SMALL] > 0 ||
           has_changed(walk->anonymous, member->status.anonymous) ||
           has_changed(walk->uncharged, uncharged(member));
}

/* A charge beyond the registered pages is for its heap first, then for what may be heap. */
static struct portion divide(const struct member *member, const struct resident *resident)
{
    struct portion portion = {0};
    memcpy(portion.kinds, resident->kinds, sizeof portion.kinds);
    /* Another userfaultfd than farpage's may have registered some. */
    portion.paged = member->charge.is_attached ? resident->registered : 0;
    const struct {
        uint64_t bytes;
        enum unpaged_kind kind;
    } parts[] = {
        {resident->heap + resident->registered - portion.paged, UNPAGED_HEAP},
        {resident->above_library, UNPAGED_STATIC},
        {resident->above_guard, UNPAGED_STACK},
    };
    uint64_t unexplained = excess(member->charge.bytes, resident->registered_whole);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        uint64_t paged = min_u64(parts[i].bytes, unexplained);
        unexplained -= paged;
        portion.paged += paged;
        portion.kinds[parts[i].kind] += parts[i].bytes - paged;
    }
    /* smaps does not tell shared memory from a file of NFS or btrfs. */
    portion.kinds[UNPAGED_SHARED] = min_u64(portion.kinds[UNPAGED_SHARED], member->status.shared);
    return portion;
}

static const enum unpaged_kind private_kinds[] = {UNPAGED_HEAP, UNPAGED_STATIC, UNPAGED_STACK,
                                                  UNPAGED_FILE, UNPAGED_SMALL};

static void call_it_small(struct portion *portion)
{
    uint64_t all = 0;
    for (size_t i = 0; i < COUNT_OF(private_kinds); i++) {
        all += portion->kinds[private_kinds[i]];
        portion->kinds[private_kinds[i]] = 0;
    }
    portion->kinds[UNPAGED_SMALL] = all;
}

void estimate_take_walk(struct member *member, const struct member *before,
                        const struct resident *resident, bool is_sharing)
{
    uint64_t shared_change = distance(before->status.shared, member->status.shared);
    uint64_t change = shared_change + distance(uncharged(before), uncharged(member));
    struct walk walk = {
        .is_done = true,
        .was_sharing = is_sharing,
        .was_changing = change >= LEAST_CHANGE_IN_WALK,
        .anonymous = member->status.anonymous,
        .uncharged = uncharged(member),
        .shared = estimate_shared(member) + member->status.hugetlb,
    };
    if (resident) {
        walk.has_shim = resident->has_shim;
        walk.portion = divide(member, resident);
        /* Another process may have counted in full what this one mapped or unmapped meanwhile. */
        if (is_sharing)
            walk.portion.kinds[UNPAGED_SHARED] =
                excess(walk.portion.kinds[UNPAGED_SHARED], shared_change);
        walk.shared_hugetlb = resident->shared_hugetlb;
    } else {
        /* A fork is taken to share all that it had when it was first seen. */
        bool is_own = !member->is_fork;
        walk.portion.paged = is_own ? walk.anonymous - walk.uncharged : 0;
        walk.portion.kinds[UNPAGED_HEAP] = is_own ? walk.uncharged : 0;
        if (member->is_fork && member->walk.is_done)
            walk.portion = estimate_portion(member);
        walk.shared_hugetlb = member->status.hugetlb;
    }
    if (is_small(member))
        call_it_small(&walk.portion);
    member->walk = walk;
}

static enum unpaged_kind largest_private_kind(const struct portion *portion)
{
    enum unpaged_kind largest = UNPAGED_HEAP;
    for (size_t i = 0; i < COUNT_OF(private_kinds); i++)
        if (portion->kinds[private_kinds[i]] > portion->kinds[largest])
            largest = private_kinds[i];
    return largest;
}

/* Anonymous pages that have come since the walk are nobody else's. */
struct portion estimate_portion(const struct member *member)
{
    const struct walk *walk = &member->walk;
    struct portion portion = walk->portion;
    portion.kinds[UNPAGED_PAGE_TABLES] = member->status.page_tables;
    if (member->is_fork && !walk->is_done)
        return portion;

    /* A charge for untouched heap hides unpaged memory, which is not new when it shows again. */
    uint64_t seen = 0;
    for (size_t i = 0; i < COUNT_OF(private_kinds); i++)
        seen += portion.kinds[private_kinds[i]];
    uint64_t more = excess(uncharged(member), max_u64(walk->uncharged, seen));
    uint64_t less = excess(walk->uncharged, uncharged(member));
    portion.paged = excess(portion.paged + member->status.anonymous + less, walk->anonymous + more);
    uint64_t *grown = &portion.kinds[largest_private_kind(&portion)];
    *grown = excess(*grown + more, less);
    portion.kinds[UNPAGED_SHARED] = min_u64(portion.kinds[UNPAGED_SHARED], member->status.shared);
    if (is_small(member))
        call_it_small(&portion);
    return portion;
}
