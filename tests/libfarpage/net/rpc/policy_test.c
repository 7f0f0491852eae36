#include "net/rpc/reply_path.h"

#include "../../base/seeded.h"

#include <criterion/criterion.h>

static struct seeded seeded = {{6, 2, 6}};

struct outcome {
    uint32_t fetches;
    bool was_sent;
    uint64_t time;
};

/* One call on a network whose every round trip takes the same time. */
static struct outcome call(struct reply_policy *policy, uint64_t round_trip, uint64_t server_time)
{
    struct outcome outcome = {.was_sent = reply_policy_wants_sent(policy)};
    uint32_t empty = 0;
    while (!outcome.was_sent) {
        outcome.fetches++;
        outcome.time += round_trip;
        reply_policy_note_fetch(policy, round_trip);
        if (outcome.time >= server_time)
            break;
        outcome.was_sent = reply_policy_gives_up(policy, ++empty);
        outcome.time += reply_policy_pause(empty, outcome.time);
    }
    reply_policy_note_reply(policy, empty, server_time);
    return outcome;
}

/* From a network card's to an emulator's. */
static uint64_t any_round_trip(void)
{
    return MICROSECOND << seeded_below(&seeded, 12);
}

static uint64_t quick(uint64_t round_trip)
{
    return seeded_below(&seeded, QUICK_ROUND_TRIPS * round_trip + 1);
}

static uint64_t slow(uint64_t round_trip)
{
    return EAGER_FETCHES * round_trip + 1 + seeded_below(&seeded, 100 * round_trip);
}

Test(reply_policy, it_follows_the_server_at_any_speed_of_the_network)
{
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        struct reply_policy policy = {.path = REPLY_ADAPTIVE};
        uint64_t round_trip = any_round_trip();
        for (int spell = 0; spell < 3; spell++) {
            uint64_t length = CALLS_TO_SWITCH + seeded_below(&seeded, 5);
            for (uint64_t i = 0; i < length; i++) {
                struct outcome outcome = call(&policy, round_trip, slow(round_trip));
                cr_assert(outcome.was_sent);
                cr_assert_eq(outcome.fetches, i < CALLS_TO_SWITCH ? EAGER_FETCHES : 0);
            }
            for (uint64_t i = 0; i < length; i++)
                cr_assert_eq(call(&policy, round_trip, quick(round_trip)).was_sent,
                             i < CALLS_TO_SWITCH);
        }
    }
}

Test(reply_policy, a_lone_call_or_a_middling_server_changes_nothing)
{
    struct reply_policy policy = {.path = REPLY_ADAPTIVE};
    uint64_t round_trip = any_round_trip();
    uint64_t middling = (QUICK_ROUND_TRIPS + 1) * round_trip;
    for (int i = 0; i < 100; i++) {
        call(&policy, round_trip, i % 2 ? middling : slow(round_trip));
        cr_assert_not(reply_policy_wants_sent(&policy));
    }
    for (int i = 0; i < CALLS_TO_SWITCH; i++)
        call(&policy, round_trip, slow(round_trip));
    for (int i = 0; i < 100; i++) {
        call(&policy, round_trip, i % 2 ? middling : quick(round_trip));
        cr_assert(reply_policy_wants_sent(&policy));
    }
}

Test(reply_policy, a_fixed_path_is_kept)
{
    struct reply_policy fetched = {.path = REPLY_FETCHED};
    struct reply_policy sent = {.path = REPLY_SENT};
    uint64_t round_trip = any_round_trip();
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t server_time = seeded_below(&seeded, 2) ? quick(round_trip) : slow(round_trip);
        cr_assert_not(call(&fetched, round_trip, server_time).was_sent);
        cr_assert_eq(call(&sent, round_trip, server_time).fetches, 0);
    }
}

Test(reply_policy, pauses_keep_fetches_few_and_replies_prompt)
{
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct reply_policy policy = {.path = REPLY_FETCHED};
        uint64_t round_trip = any_round_trip();
        uint64_t server_time = seeded_below(&seeded, MICROSECOND << seeded_below(&seeded, 24));
        struct outcome outcome = call(&policy, round_trip, server_time);
        cr_assert_leq(outcome.fetches, 50 + server_time / LONGEST_FETCH_PAUSE);
        cr_assert_leq(outcome.time - server_time,
                      round_trip + min_u64(server_time / 4, LONGEST_FETCH_PAUSE));
    }
}
