#!/bin/bash
# `farpage-bench queues` measures and simulates both kinds of queue.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

# The same seed must put the same calls to both servers, however fast the machine is.
test_queues() {
    farpage-bench queues --rate 2000 --seconds 300ms --simulated-requests 5000 --repeats 1 \
        "${FILES[@]}" >table
    expect_text table '^per-worker / shared +[0-9]'
    expect_stats out.json '.results[0].calls == .results[1].calls and all(.results[:2][];
        .calls.median > 500 and .calls.median < 700 and .slow_calls.median > 0 and
        .quick_p50_us.median > 0 and .all_p999_us.median > 1990)'
    expect_stats out.json '[.results[3:][] | .tail_ratio.median > 1] == [range(5) | true]'
    expect_svg_text heavy-tailed
}

run_tests "$@"
