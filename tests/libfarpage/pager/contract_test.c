#include "contract/ticket.h"
#include "pager/kernel/mappings.h"
#include "pattern.h"

#include <criterion/criterion.h>
#include <string.h>

enum {
    UNIVERSE = 200,
    STEPS = 5000
};

static struct range some_range(uint64_t *random)
{
    uint64_t start = pattern_random(random) % UNIVERSE;
    return (struct range){start, min_u64(start + pattern_random(random) % 24, UNIVERSE)};
}

static void paint(bool *model, struct range range, bool value)
{
    for (uint64_t at = range.start; at < range.end; at++)
        model[at] = value;
}

static void change(struct range_set *set, bool *model, uint64_t *random)
{
    struct range range = some_range(random);
    bool adding = pattern_random(random) % 2;
    (adding ? range_set_add : range_set_remove)(set, range);
    paint(model, range, adding);
}

Test(range_set, matches_a_bitmap)
{
    uint64_t random = 1;
    bool model[UNIVERSE] = {0};
    struct range_set set = range_set_on_heap();
    for (int step = 0; step < STEPS; step++) {
        change(&set, model, &random);

        struct range asked = some_range(&random);
        bool inside[UNIVERSE] = {0};
        bool outside[UNIVERSE] = {0};
        for (struct range rest = asked, part; range_set_next(&set, &rest, &part);)
            paint(inside, part, true);
        for (struct range rest = asked, gap; range_set_next_gap(&set, &rest, &gap);)
            paint(outside, gap, true);

        uint64_t bytes = 0;
        uint64_t runs = 0;
        uint64_t wrong = 0;
        for (uint64_t at = 0; at < UNIVERSE; at++) {
            bool is_asked = at >= asked.start && at < asked.end;
            wrong +=
                inside[at] != (is_asked && model[at]) || outside[at] != (is_asked && !model[at]);
            bytes += model[at];
            runs += model[at] && (at == 0 || !model[at - 1]);
        }
        cr_assert(wrong == 0 && set.bytes == bytes && set.count == runs, "at step %d", step);
    }
    range_set_free(&set);
}

Test(range_set, that_is_full_never_holds_too_much)
{
    uint64_t random = 2;
    bool model[UNIVERSE] = {0};
    struct range storage[3];
    struct range_set set = {.items = storage, .capacity = COUNT_OF(storage)};
    bool ever_short = false;
    for (int step = 0; step < STEPS; step++) {
        change(&set, model, &random);
        uint64_t extra = 0;
        for (uint64_t at = 0; at < UNIVERSE; at++) {
            bool held = range_set_overlaps(&set, (struct range){at, at + 1});
            extra += held && !model[at];
            ever_short |= !held && model[at];
        }
        cr_assert(extra == 0 && set.count <= set.capacity, "at step %d", step);
    }
    cr_assert(ever_short);
}

Test(ticket, survives_the_environment_and_nothing_else_passes)
{
    struct ticket ticket;
    struct ticket parsed;
    char entry[TICKET_ENTRY_BYTES];
    char *value = entry + sizeof TICKET_VARIABLE;
    pattern_fill(&ticket, sizeof ticket, 3);
    ticket.version = CONTRACT_VERSION;
    ticket_format(&ticket, entry);
    cr_assert(ticket_parse(value, &parsed));
    cr_assert_arr_eq(&ticket, &parsed, sizeof ticket);

    cr_assert_not(ticket_parse(value + 2, &parsed));
    value[20] = 'x';
    cr_assert_not(ticket_parse(value, &parsed));
    ticket.version++;
    ticket_format(&ticket, entry);
    cr_assert_not(ticket_parse(value, &parsed));
}
