#!/bin/bash
# What the handlers of a real job do between a fault and its end, as fault_probe.c sees it.
# shellcheck disable=SC2119 # The server needs no arguments.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

# usage: probe FLAG... -- COMMAND...
probe() {
    # The launcher takes the pager that lies beside it.
    cp "$BUILD_DIR/farpage" .
    ln -s "$SHIM" .
    ln -s "$BUILD_DIR/tests/e2e/probed-pager" farpage-pager
    PROBE_FILE=$PWD/probe.json run_job 0 ./farpage run -m 16M --stats stats.json "$@"
    cat probe.json
    expect_stats stats.json '.demand_fetches > 1000'
    expect_stats probe.json '.faults > 1000 and .process_locks > .faults / 64 and .shared_locks == 0'
    expect_stats probe.json '.allocations_before_waking == 0'
    # The tables grow by a part for every few dozen first touches.
    expect_stats probe.json '0 < .allocations_after_waking and .allocations_after_waking < .pages / 16'
}

# usage: probe_one_thread FLAG...
probe_one_thread() {
    probe --fault-threads 2 "$@" -- ballast 24 write check hop check check
    expect_stats stats.json '.pages_prefetched > 1000'
    expect_stats probe.json '.handed_over == 0'
    # Misses reuse the queues' blocks, so their number does not matter, only the budget's size.
    expect_stats probe.json '.allocations_after_misses < 64'
}

test_one_thread_with_no_servers() {
    probe_one_thread
}

# The job would hang if the handler counted on it.
test_waker_that_never_gets_to_finish() {
    PROBE_STARVES_WAKER=1 probe_one_thread
    (($(jq .wakings_withheld probe.json) > 0)) || skip "no core was idle for the waker"
}

test_one_thread_over_tcp_with_encryption() {
    start_server
    probe_one_thread --servers "$SERVER" --encrypt on
}

test_many_threads_over_tcp() {
    start_server
    probe --fault-threads 2 --servers "$SERVER" -- counters 24 500
    expect_stats probe.json '.most_in_flight >= 4'
}

run_tests "$@"
