#!/bin/bash
# `farpage-bench access` pages, checks its data, and names its store.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

readonly BRIEFLY=(--heap 24M --local 67 --repeats 1 --seconds 50ms --warm-up 50ms)

test_access_through_the_proxy() {
    farpage-bench access "${BRIEFLY[@]}" --seconds 200ms --patterns zipf-scan --modes write \
        --threads 2 --delay 200us "${FILES[@]}" >table
    expect_text table '^against exact LRU'
    expect_stats out.json '.results[0] | .counters.pages_fetched.median > 0 and
        .lru_misses.median > 0 and .floor == "tcp-fault" and .floor_multiple.median > 0 and
        .pages_verified.median == 6144 and .servers[0].transport == "tcp"'
    expect_svg_text 'zipf-scan write x2'
}

test_every_trial_gets_the_servers_of_a_pipe() {
    start_server --capacity 256M
    farpage-bench access "${BRIEFLY[@]}" --patterns sequential --modes read,write \
        --servers @<(echo "$SERVER slots=4") --json out.json >table
    expect_stats out.json "[.settings.store, .results[].servers[0].address] | unique == [\"$SERVER\"]"
}

test_variables_reach_the_job() {
    FARPAGE_PREFETCH=off farpage-bench access "${BRIEFLY[@]}" --seconds 200ms \
        --patterns sequential --modes read --json out.json >table
    expect_stats out.json '.settings.FARPAGE_PREFETCH == "off" and (.results[0].counters |
        .demand_fetches.median > 0 and .pages_prefetched.median == 0)'
}

# usage: expect_store NAME [FLAG]...
expect_store() {
    farpage-bench access "${BRIEFLY[@]}" --patterns sequential --modes read --json out.json \
        "${@:2}" >table
    expect_stats out.json ".settings.store == \"$1\""
}

test_the_store_is_named_as_it_ran() {
    expect_store memory --spill-dir none
    FARPAGE_SPILL_DIR=none expect_store memory
    expect_store "loopback TCP" --loopback --spill-dir none
    expect_store unused --local 400
    need_disk
    expect_store disk
    FARPAGE_SPILL_DIR=none expect_store disk --spill-dir /var/tmp
    FARPAGE_MEMSERVER_CAPACITY=8M expect_store "loopback TCP and disk" --loopback --heap 48M --local 34
    ulimit -f 4096
    expect_store "disk and memory"
}

test_every_pattern_natively() {
    farpage-bench access --native --heap 4M --repeats 1 --seconds 10ms --threads 3 --modes write \
        --patterns sequential,backward,strided,interleaved,uniform,zipf,zipf-scan \
        --json out.json >table
    expect_stats out.json '[.results[].pages_verified.median] == [range(7) | 1024]'
}

# Sets WORKER, and HEAP to the address of its heap, once it has started its thread.
find_worker() {
    local subreaper
    read -r subreaper <"/proc/$1/task/$1/children" || [[ $subreaper ]] || return
    read -r WORKER <"/proc/$subreaper/task/$subreaper/children" || [[ $WORKER ]] || return
    grep -q '^Threads:.2$' "/proc/$WORKER/status" || return
    local start end rest
    while IFS='- ' read -r start end rest; do
        [[ $rest == rw-p* ]] && ((16#$end - 16#$start == 5 << 20)) && HEAP=$((16#$start)) && return
    done <"/proc/$WORKER/maps"
    return 1
}

test_a_wrong_byte_fails_the_benchmark() {
    farpage-bench access --native --heap 5M --patterns uniform --modes read --repeats 1 \
        --seconds 60 2>progress &
    local bench=$!
    end_with_test $bench
    await "the worker" find_worker $bench
    printf 'spoilt' | dd of="/proc/$WORKER/mem" bs=1 seek=$((HEAP + 7 * 4096)) conv=notrunc \
        status=none || skip "this user may not write to another process's memory"
    expect_status 125 wait $bench
    expect_text progress "page 7 of the worker's heap holds wrong data"
}

run_tests "$@"
