#!/bin/bash
# `farpage-bench calls` runs, and counts what each side posts. Nothing here asserts a speed.
# shellcheck source=../../../harness/harness.sh
source "$(dirname "$0")/../../../harness/harness.sh"

# usage: expect_refusal EXTENDED_REGEX ARGUMENT...
expect_refusal() {
    expect_status 125 farpage-bench calls "${@:2}" 2>refusal
    expect_text refusal "$1"
}

test_it_needs_a_server_with_rdma() {
    start_server
    expect_refusal 'give that as --server'
    expect_refusal 'leave out tcp://' --server "tcp://$SERVER"
    expect_refusal 'has no active RDMA device' --server "$SERVER"
}

test_it_counts_verbs() {
    [[ ${GUEST_ADDRESS-} ]] || skip "needs scripts/guest"
    start_server --listen "$GUEST_ADDRESS:0" --no-auth
    farpage-bench calls --server "$SERVER" --replies 4K --clients 2 --seconds 100ms --repeats 1 \
        --json out.json >table
    expect_text table '^4096 B, 2, adaptive +[0-9]'
    expect_stats out.json 'all(.results[]; .client_writes.median == 1 and .p50_us.median > 0)'
    expect_stats out.json '.results[0] | .server_sends.median == 1 and .client_reads.median == 0'
    expect_stats out.json '.results[1] | .server_sends.median == 0 and .over_sent.median > 0 and
        (.client_reads.median - .client_empty_reads.median - 1 | fabs) < 1e-4'
}

run_tests "$@"
