#include "simulate.h"

struct model_counts simulate_pager(const struct reference_string *references, uint64_t capacity,
                                   uint32_t window)
{
    uint64_t inactive = replacement_inactive_pages(capacity);
    /* The clock starts late, so that every page has been far for long. */
    struct model model = {.shape = {capacity, capacity - inactive, inactive, 1, window, 0},
                          .installs = capacity};
    struct model_process *process = model_find(&model, 1, true);
    for (uint32_t number = 0; number < references->pages; number++)
        model_place(&model, process, number, PAGE_FAR);

    for (size_t i = 0; i < references->count; i++) {
        if (i == references->warm_up)
            model.counts = (struct model_counts){0};
        model_touch(&model, process, references->touches[i], false);
    }
    model_destroy(&model);
    return model.counts;
}
