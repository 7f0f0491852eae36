#include "net/rpc/reply_path.h"

enum {
    AVERAGED_FETCHES = 8,
    /* A reply is found at most this fraction of its time late. */
    PAUSE_DIVISOR = 4,
};

bool reply_policy_wants_sent(const struct reply_policy *policy)
{
    return policy->path == REPLY_SENT || (policy->path == REPLY_ADAPTIVE && policy->server_is_slow);
}

bool reply_policy_gives_up(const struct reply_policy *policy, uint32_t empty_fetches)
{
    return policy->path != REPLY_FETCHED && empty_fetches >= EAGER_FETCHES;
}

uint64_t reply_policy_pause(uint32_t empty_fetches, uint64_t waited)
{
    return empty_fetches < EAGER_FETCHES ? 0 : min_u64(waited / PAUSE_DIVISOR, LONGEST_FETCH_PAUSE);
}

void reply_policy_note_fetch(struct reply_policy *policy, uint64_t round_trip)
{
    uint64_t earlier = policy->round_trip ? policy->round_trip : round_trip;
    policy->round_trip = (earlier * (AVERAGED_FETCHES - 1) + round_trip) / AVERAGED_FETCHES;
}

void reply_policy_note_reply(struct reply_policy *policy, uint32_t empty_fetches,
                             uint64_t server_time)
{
    bool was_slow = empty_fetches >= EAGER_FETCHES;
    bool was_quick = !was_slow && server_time <= QUICK_ROUND_TRIPS * policy->round_trip;
    bool is_contrary = policy->server_is_slow ? was_quick : was_slow;
    policy->contrary_calls = is_contrary ? policy->contrary_calls + 1 : 0;
    if (policy->contrary_calls == CALLS_TO_SWITCH) {
        policy->server_is_slow = !policy->server_is_slow;
        policy->contrary_calls = 0;
    }
}
