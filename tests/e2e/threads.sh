#!/bin/bash
# Threads that count across a heap larger than the budget lose no update, and take turns.
# shellcheck disable=SC2119 # The server needs no arguments.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

# usage: count_with BUDGET_MIB FLAG...
count_with() {
    run_job 0 farpage run -m "$1M" --stats stats.json "${@:2}" -- counters $((3 * $1)) 3000
    expect_silence
    expect_far_mib $((2 * $1))
    expect_stats stats.json ".demand_fetches > 10000 and .peak_local_bytes <= $1 * $MIB"
}

test_smallest_budget_with_no_servers() {
    count_with 16
}

test_smallest_budget_over_tcp() {
    start_server
    count_with 16 --servers "$SERVER"
    stop_server
}

test_one_fault_thread_with_one_request_in_flight() {
    start_server
    count_with 16 --servers "$SERVER" --fault-threads 1 --queue-depth 1 --prefetch off
}

test_eight_fault_threads_and_two_servers() {
    start_server
    local first=$SERVER
    start_server
    count_with 48 --servers "$first,$SERVER" --fault-threads 8
}

# Without turns, the child makes thousands of accesses for each of its parent's.
# usage: take_turns FLAG...
take_turns() {
    run_job 0 farpage run -m 24M --stats stats.json "$@" -- neighbours 64 256 300
    expect_silence
    expect_far_mib 40
    expect_stats stats.json ".peak_local_bytes <= 24 * $MIB"
    expect_stats job.out '.child_accesses_for_each < 1024'
}

test_a_process_gets_room_beside_one_that_faults_flat_out() {
    take_turns --spill-dir none
}

test_a_process_gets_fetches_beside_one_that_faults_flat_out() {
    start_server
    take_turns --servers "$SERVER" --fault-threads 1 --queue-depth 4
}

run_tests "$@"
