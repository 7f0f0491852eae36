#pragma once

/*
 * Whether a reply is fetched or sent. It judges in round trips of a fetch and not in microseconds,
 * so it suits a network card and an emulated one alike.
 */

#include "base/units.h"
#include "net/rpc/rpc.h"

#define LONGEST_FETCH_PAUSE (20 * MILLISECOND)

enum {
    EAGER_FETCHES = 5,     /* A call is slow when so many have come back empty. */
    QUICK_ROUND_TRIPS = 3, /* It is quick when the server took no longer than so many fetches. */
    CALLS_TO_SWITCH = 2,   /* Slow ones in a row, or quick ones. */
};

/* Set `path`, and zero the rest. */
struct reply_policy {
    enum reply_path path;
    bool server_is_slow;
    uint32_t contrary_calls; /* In a row, that speak against `server_is_slow`. */
    uint64_t round_trip;     /* A moving average. */
};

/* For a call that begins now. */
bool reply_policy_wants_sent(const struct reply_policy *policy);

/* For a call whose fetches have all been empty: whether to have its reply sent after all. */
bool reply_policy_gives_up(const struct reply_policy *policy, uint32_t empty_fetches);

/* If not, how long to wait before the next. The call began `waited` ago. */
uint64_t reply_policy_pause(uint32_t empty_fetches, uint64_t waited);

void reply_policy_note_fetch(struct reply_policy *policy, uint64_t round_trip);
void reply_policy_note_reply(struct reply_policy *policy, uint32_t empty_fetches,
                             uint64_t server_time);
