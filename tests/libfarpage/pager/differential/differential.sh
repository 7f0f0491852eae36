#!/bin/bash
# Runs the differential tester at the smallest budget, so that eviction never rests.
# OPERATIONS, FORKS and SEED set the length and the course of each run.
# shellcheck source=../../../harness/harness.sh
source "$(dirname "$0")/../../../harness/harness.sh"

readonly TESTER=$BUILD_DIR/tests/libfarpage/pager/differential/differential-tester
: "${OPERATIONS:=40000}" "${FORKS:=30}" "${SEED:=1}" "${THREADS:=6}"

# The pager reports leaked slots as it exits, after the launcher, so its stderr is read to the end.
run_paged() {
    farpage run --local-memory 16M --stats stats.json --log info "$@" -- \
        "$TESTER" "$SEED" "$THREADS" "$OPERATIONS" "$FORKS" 2>log || fail "$(tail -n 20 log)"
    await "the pager's end" has_ended "$(sed -n 's/^farpage: pager \([0-9]*\) .*/\1/p' log)"
    ! grep -Ev 'serves the job|nears its budget' log || fail "the pager complained"
    expect_paged stats.json
    ((OPERATIONS < 1000000)) || expect_stats stats.json '.pages_reused > 0'
    expect_stats stats.json ".processes > $FORKS"
}

test_the_model_is_the_kernels() {
    "$TESTER" "$SEED" "$THREADS" "$OPERATIONS" "$FORKS"
}

test_no_servers() {
    run_paged
}

test_over_tcp() {
    start_server --capacity 2G
    SEED=$((SEED + 1)) run_paged --servers "tcp://$SERVER"
}

run_tests_without_tracing "$@"
