#!/bin/bash
# Bad input to farpage-bench gets one line that names the cause.
# shellcheck source=fixture.sh
source "$(dirname "$0")/fixture.sh"

# usage: expect_refusal EXTENDED_REGEX ARGUMENT...
expect_refusal() {
    expect_status 125 farpage-bench "${@:2}" 2>refusal
    expect_text refusal "$1"
    (($(wc --lines <refusal) == 1)) || fail "more than one line: $(cat refusal)"
}

test_bad_input() {
    expect_refusal "--slow '3ms': give from" queues --slow 3ms
    expect_refusal "give a multiple of 64" codes --chunk 100
    expect_refusal "unknown command 'flor'" flor
    expect_refusal "unknown flag '--fast'" floor --fast
    expect_refusal "cannot write 'missing/out.json'" floor --json missing/out.json
    expect_refusal "choose from sequential" access --patterns uniform,zipff
    expect_refusal "--threads '1,0'" access --threads 1,0
    expect_refusal "raise --heap or --local" access --heap 16M
    expect_refusal "leave out --servers" access --loopback --servers 127.0.0.1
    expect_refusal "--native uses no store" access --native --spill-dir none
    expect_refusal "no command to measure" sweep --repeats 1
}

run_tests "$@"
