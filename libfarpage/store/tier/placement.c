#include "store/tier/placement.h"

#include "base/units.h"

#include <stdbool.h>

struct rank {
    enum penalty penalty;
    uint32_t neighbours; /* The stripe's chunks on the same host. */
    double burden;
};

static struct rank rank_of(const struct candidate *candidates, int index, uint64_t taken)
{
    const struct candidate *candidate = &candidates[index];
    struct rank rank = {.penalty = candidate->penalty};
    for (; taken; taken &= taken - 1)
        rank.neighbours += candidates[__builtin_ctzll(taken)].host == candidate->host;
    /* Servers fill in step with their room, and one that serves twice the jobs at half the rate. */
    rank.burden = (double)(candidate->held + PAGE_BYTES) * (double)max_u64(candidate->jobs, 1) /
                  (double)(candidate->held + PAGE_BYTES + candidate->room);
    return rank;
}

static bool is_better(struct rank a, struct rank b)
{
    if (a.penalty != b.penalty)
        return a.penalty < b.penalty;
    return a.neighbours != b.neighbours ? a.neighbours < b.neighbours : a.burden < b.burden;
}

int placement_choose(const struct candidate *candidates, uint64_t eligible, uint64_t taken)
{
    int best = -1;
    struct rank best_rank = {0};
    for (uint64_t rest = eligible & ~taken; rest; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);
        struct rank rank = rank_of(candidates, index, taken);
        if (best < 0 || is_better(rank, best_rank)) {
            best = index;
            best_rank = rank;
        }
    }
    return best;
}
