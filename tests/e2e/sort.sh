#!/bin/bash
# GNU sort on 150 MB of text, at a quarter of its native peak. LINE_BYTES sets the line length.
# shellcheck disable=SC2119 # The server needs no arguments.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

readonly SORT=(sort --buffer-size=2G text)
JOB_PATIENCE_SECONDS=900

# Sets BUDGET, and leaves the right answer in native.out.
sort_natively() {
    local bytes=150000000
    ! is_sanitized || bytes=70000000 # Sanitizers are slow, and this still gives the least budget.
    head --bytes $((bytes * 3 / 4)) /dev/urandom | base64 --wrap "${LINE_BYTES:-8000}" >text
    /usr/bin/time --format %M --output native.kib "${SORT[@]}" >native.out
    BUDGET=$(($(<native.kib) * 1024 / 4))
}

# usage: sort_paged COMMAND...
sort_paged() {
    run_job 0 peak-memory peak "$@" "${SORT[@]}"
    expect_silence
    cmp job.out native.out
    expect_far_mib $((2 * BUDGET / MIB))
    expect_stats stats.json ".peak_local_bytes <= $BUDGET"
}

expect_peak_near_budget() {
    expect_stats stats.json '.servers[0].transport == "tcp"'
    is_sanitized || expect_at_most "peak bytes with a budget of $BUDGET" "$(<peak)" $((BUDGET + 48 * MIB))
}

test_launcher_with_no_servers() {
    sort_natively
    sort_paged farpage run -m "$BUDGET" --stats stats.json --
}

test_bare_preload_with_no_servers() {
    sort_natively
    sort_paged env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY="$BUDGET" FARPAGE_STATS=stats.json
}

test_launcher_over_tcp() {
    sort_natively
    start_server
    sort_paged farpage run -m "$BUDGET" --servers "$SERVER" --stats stats.json --
    expect_peak_near_budget
    stop_server
}

test_bare_preload_over_tcp() {
    sort_natively
    start_server
    sort_paged env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY="$BUDGET" FARPAGE_STATS=stats.json \
        FARPAGE_SERVERS="$SERVER"
    expect_peak_near_budget
    stop_server
}

run_tests "$@"
