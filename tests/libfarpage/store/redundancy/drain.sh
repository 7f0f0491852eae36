#!/bin/bash
# Servers are taken out from under a running job.
# shellcheck source=pool.sh
source "$(dirname "$0")/pool.sh"

# usage: drain_and_switch_off REDUNDANCY SERVERS
drain_and_switch_off() {
    start_pool "$2"
    start_churn "$1" 64
    (($(lent_by 0) > 8 * MIB)) || fail "the server holds next to nothing"
    farpage pool drain "${ADDRESSES[0]}"
    (($(lent_by 0) == 0)) || fail "the server is not empty"
    kill_members 0
    await_progress 20
    finish_churn
    expect_stats stats.json '.pages_repaired > 0'
    expect_said 0 "^farpage: lost "
}

test_with_no_redundancy() {
    drain_and_switch_off none 2
}

test_with_parities() {
    drain_and_switch_off 2+1 4
}

test_a_later_loss_is_not_blamed_on_it() {
    start_pool 4
    start_churn 2+1 64
    farpage pool drain "${ADDRESSES[0]}"
    kill_members 0
    await_absence 0
    await_full_redundancy
    kill_members 1
    await "a warning" holds_while_running grep -q "there is no spare" job.log
    finish_churn
    expect_said 1 "^farpage: lost ${ADDRESSES[1]}, and there is no spare"
}

test_by_sigterm_under_an_idle_job() {
    start_pool 2
    start_job farpage run -m 16M --servers "$(pool_list)" --stats stats.json -- \
        ballast 48 write pause:written check
    await_pause written
    kill -TERM "${PIDS[0]}"
    wait "${PIDS[0]}"
    resume written
    finish_job 0
    expect_silence
    expect_far_mib 32
}

# usage: expect_refusal EXTENDED_REGEX
expect_refusal() {
    ! farpage pool drain "${ADDRESSES[0]}" 2>drain.log || fail "the drain succeeded"
    expect_text drain.log "$1"
    await_progress 20
    finish_churn
}

test_with_too_few_other_servers() {
    start_pool 3
    start_churn 2+1 64
    expect_refusal "too few"
}

test_with_no_room_on_the_others() {
    start_member 0 127.0.0.1:0
    CAPACITY=8M start_member 1 127.0.0.1:0
    start_churn none 64
    expect_refusal "room"
}

run_tests "$@"
