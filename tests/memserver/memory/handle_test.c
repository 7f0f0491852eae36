#include "../../libfarpage/base/seeded.h"
#include "memory/heat.h"
#include "net/transfer/handle.h"

#include <criterion/criterion.h>

enum {
    STEPS = 60,
    MOST_UNDER_WAY = STEPS,
};

static _Atomic uint64_t lease_end = UINT64_MAX;

/* A server's view of one slab, and the grants that are still on their way to the job. */
struct model {
    uint64_t serial;
    bool is_registered;
    bool is_recalled;
    uint64_t under_way[MOST_UNDER_WAY];
    uint32_t under_way_count;
    uint32_t users;
    uint32_t unreported_reads;
};

static void miss(struct model *model)
{
    model->serial += !model->is_registered;
    model->is_registered = true;
    if (!model->is_recalled)
        model->under_way[model->under_way_count++] = model->serial;
}

static void deliver_any_grant(struct model *model, struct handle *handle, struct seeded *seeded)
{
    uint64_t *chosen = &model->under_way[seeded_below(seeded, model->under_way_count)];
    handle_grant(handle, &(struct grant){.serial = *chosen, .remote_key = (uint32_t)*chosen});
    *chosen = model->under_way[--model->under_way_count];
}

static bool use(struct model *model, struct handle *handle)
{
    struct slab slab = {0};
    if (!handle_acquire(handle, false, &slab))
        return false;
    cr_assert(model->is_registered && slab.remote_key == model->serial, "a dead key is used");
    model->users++;
    model->unreported_reads++;
    return true;
}

static bool settle(struct model *model, struct handle *handle)
{
    struct handle_report report;
    handle_take_report(handle, &report);
    cr_assert_eq(report.reads, model->unreported_reads);
    model->unreported_reads = 0;
    bool ends = model->is_recalled && report.released == model->serial;
    if (ends) {
        cr_assert_eq(model->users, 0, "a handle is given up under a transfer");
        model->is_registered = model->is_recalled = false;
    }
    if (model->is_recalled)
        handle_recall(handle, model->serial);
    return ends;
}

Test(handle, no_order_of_grants_and_recalls_leaves_a_dead_key_in_use)
{
    struct seeded seeded = {{6, 0, 0}};
    uint32_t uses = 0;
    uint32_t recalls = 0;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct model model = {0};
        struct handle handle;
        handle_init(&handle, &lease_end);
        for (int step = 0; step < STEPS; step++) {
            uint64_t choice = seeded_below(&seeded, 8);
            if (choice == 0)
                miss(&model);
            else if (choice == 1 && model.under_way_count > 0)
                deliver_any_grant(&model, &handle, &seeded);
            else if (choice == 2)
                uses += use(&model, &handle);
            else if (choice == 3)
                model.is_recalled = model.is_registered;
            else if (choice < 6)
                recalls += settle(&model, &handle);
            else if (model.users > 0 && model.users-- > 0)
                handle_release(&handle);
        }
        for (; model.users > 0; model.users--)
            handle_release(&handle);
        settle(&model, &handle);
        settle(&model, &handle);
        cr_assert(!model.is_recalled, "a recall is never answered");
    }
    cr_assert(uses > PROPERTY_ROUNDS && recalls > PROPERTY_ROUNDS);
}

Test(handle, it_is_not_used_past_its_lease_or_for_the_next_slab_with_its_id)
{
    struct handle handle;
    struct slab slab;
    _Atomic uint64_t end = 0;
    handle_init(&handle, &end);
    handle_grant(&handle, &(struct grant){.serial = 1});
    cr_assert(!handle_acquire(&handle, false, &slab));
    end = UINT64_MAX;
    cr_assert(handle_acquire(&handle, false, &slab));
    handle_release(&handle);
    handle_reset(&handle);
    cr_assert(!handle_acquire(&handle, false, &slab));
}

Test(heat, a_slab_that_is_left_alone_gives_way_and_an_equal_one_does_not)
{
    struct heat idle = {0};
    struct heat busy = {0};
    struct heat rival = {0};
    uint64_t now = 1000 * SECOND;
    heat_add(&idle, 100000, now);
    for (int tick = 0; tick < 300; tick++, now += SECOND / 10) {
        heat_add(&busy, 10, now);
        heat_add(&rival, 12, now);
        cr_assert(!heat_displaces(rival, busy, now));
        cr_assert(tick > 100 || !heat_displaces(busy, idle, now));
    }
    cr_assert(heat_displaces(busy, idle, now));
    cr_assert_eq(heat_at(busy, now + 1000 * SECOND), 0);
}
