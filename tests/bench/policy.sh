#!/bin/bash
# `farpage-bench policy` scores the pager against LRU and the optimum.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

# A simulation, so its figures are the same on every machine.
test_policy() {
    farpage-bench policy --heap 128M --local 25 --patterns uniform,zipf,zipf-scan "${FILES[@]}" >table
    expect_text table '^zipf-scan +[0-9]'
    expect_stats out.json '[.results[] | .optimal_misses > 0 and .optimal_misses <= .lru_misses and
        .optimal_misses <= .pages_fetched and .demand_fetches <= .pages_fetched] == [range(3) | true]'
    # A scan flushes an exact LRU's hot set. A pager that let it do so would fetch as much.
    expect_stats out.json '.results[] | select(.name == "zipf-scan") |
        .pages_fetched < 0.9 * .lru_misses'
    expect_svg_text zipf-scan
}

run_tests "$@"
