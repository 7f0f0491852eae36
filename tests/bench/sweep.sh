#!/bin/bash
# `farpage-bench sweep` compares its runs, and cleans up after them.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

test_sweep_shows_the_command_as_text() {
    local markup='<script>alert("&")</script>'
    farpage-bench sweep --shares 70,10 --repeats 1 --loopback "${FILES[@]}" -- \
        sh -c 'ballast 24 write check' "$markup" $'\xff\x01' >table 2>progress
    expect_text progress 'leaving out 10%'
    expect_stats out.json '[.results[].name] == ["native", "fits", "70%"] and
        .results[1].pages_written.median == 0 and .results[2].pages_fetched.median > 0 and
        .results[2].slowdown.median > 0 and .results[2].pager_cpu_seconds.median > 0'
    expect_svg_text "$markup"
}

# shellcheck disable=SC2016 # The measured shell expands these.
test_sweep_notices_a_difference() {
    local sweep=(farpage-bench sweep --repeats 1 --shares 100 --)
    expect_status 125 "${sweep[@]}" sh -c 'echo "$FARPAGE_LOCAL_MEMORY"' 2>progress
    expect_text progress "at 'fits' the output differed"
    expect_status 125 "${sweep[@]}" sh -c 'test -z "$FARPAGE_LOCAL_MEMORY"' 2>progress
    expect_text progress "at 'fits' the status was 1"
}

test_a_signal_leaves_nothing_running() {
    # shellcheck disable=SC2016 # The measured shell expands these.
    farpage-bench sweep --delay 1ms -- sh -c 'sleep 300 & echo $$ $! >pids; wait' &
    local bench=$! pid
    await "the command" test -s pids
    local started
    read -ra started <<<"$(<pids) $(<"/proc/$bench/task/$bench/children")"
    ((${#started[@]} == 5)) || fail "not a shell, sleep, server, proxy and subreaper: ${started[*]}"
    kill -TERM $bench
    expect_status 143 wait $bench
    for pid in "${started[@]}"; do
        [[ ! -e /proc/$pid ]] || fail "process $pid is still there"
    done
}

run_tests "$@"
