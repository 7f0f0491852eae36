#include "objects/heap/way_chooser.h"

#include "base/units.h"

#include <stdlib.h>

static uint64_t way_on_trial(const struct way_chooser *chooser)
{
    return FARPAGE_HASH_ONE_SIDED + chooser->lookups % LOOKUPS_BETWEEN_TRIALS / TRIAL_LOOKUPS;
}

enum farpage_hash_way way_choose(const struct way_chooser *chooser, enum farpage_hash_way last)
{
    if (way_on_trial(chooser) <= last)
        return (enum farpage_hash_way)way_on_trial(chooser);
    enum farpage_hash_way best = FARPAGE_HASH_ONE_SIDED;
    for (enum farpage_hash_way way = best + 1; way <= last; way++)
        if (chooser->usual_time[way] < chooser->usual_time[best])
            best = way;
    return best;
}

void way_note(struct way_chooser *chooser, enum farpage_hash_way last, uint64_t time)
{
    uint64_t way = way_on_trial(chooser);
    uint64_t position = chooser->lookups++ % TRIAL_LOOKUPS;
    if (way > last || position < TRIAL_WARM_UP)
        return;
    chooser->times[position - TRIAL_WARM_UP] = time;
    if (position < TRIAL_LOOKUPS - 1)
        return;
    qsort(chooser->times, COUNT_OF(chooser->times), sizeof chooser->times[0], compare_u64);
    uint64_t median = chooser->times[COUNT_OF(chooser->times) / 2];
    uint64_t *usual = &chooser->usual_time[way];
    *usual = *usual ? (*usual + median) / 2 : median;
}
