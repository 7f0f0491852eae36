#!/bin/bash
# What a job survives under load, and how it ends when it does not.
# shellcheck source=pool.sh
source "$(dirname "$0")/pool.sh"

readonly PAUSING_BALLAST=(ballast 48 write pause:written check)

# usage: lose_under_load REDUNDANCY SERVERS INDEX...
lose_under_load() {
    start_pool "$2"
    start_churn "$1" 64
    kill_under_load "${@:3}"
    await "a warning" holds_while_running grep -q "there is no spare" job.log
    await_progress 20
    finish_churn
    expect_stats stats.json '.pages_rebuilt > 0'
    expect_said 1 "there is no spare"
}

test_4_plus_2_survives_two_killed() {
    lose_under_load 4+2 6 1 4
}

test_a_mirror_survives_one_killed() {
    lose_under_load mirror 2 0
}

test_4_plus_2_survives_one_frozen() {
    start_pool 6
    start_churn 4+2 64
    freeze "${PIDS[2]}"
    await_absence 2
    await_progress 20
    kill -CONT "${PIDS[2]}"
    kill_under_load 0 5
    await_progress 20
    finish_churn
    expect_stats stats.json '.pages_rebuilt > 0 and .peak_spilled_bytes > 0'
}

test_a_pause_and_then_a_death_with_no_disk() {
    start_pool 2
    start_churn mirror 64 --spill-dir none
    freeze "${PIDS[0]}"
    sleep 0.3
    kill -CONT "${PIDS[0]}"
    kill_members 1
    await_progress 20
    finish_churn
}

test_a_second_death_during_repair() {
    start_pool 8
    start_churn 4+2 64
    kill_under_load 0
    await "repair to begin" holds_while_running grep -q "being rebuilt" job.log
    kill_members 1
    await_absence 1
    await_full_redundancy
    kill_under_load 2 3
    finish_churn
}

# It is a race between repair and the clock, so it is in the long suite.
test_three_die_ten_seconds_apart() {
    local index
    start_pool 6
    NOISE=1 start_churn 2+1 480
    (($(lent_by 0 1 2 3 4 5) >= 450 * MIB * 3 / 2)) || fail "the servers hold too little"
    for index in 0 1 2; do
        kill_members $index
        sleep 10
    done
    finish_churn
    grep "full redundancy" job.log
}

test_wrong_bytes_are_rebuilt_and_their_server_is_left() {
    local index wrong=()
    CAPACITY=256M start_pool 4
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy 2+1 --stats stats.json -- \
        ballast 48 write pause:written check pause:checked check
    await_pause written
    for index in 0 1 2 3; do
        if { corrupt-page 1000 2>/dev/null; } <"/proc/${PIDS[index]}/maps" 3<>"/proc/${PIDS[index]}/mem"; then
            wrong+=("$index")
        fi
    done
    ((${#wrong[@]} == 1)) || fail "the page is on ${#wrong[@]} servers"
    resume written
    await_pause checked
    await "the server to be left" has_lent_nothing "${wrong[0]}"
    resume checked
    finish_job 0
    expect_one_line "server ${ADDRESSES[wrong[0]]} has returned corrupt pages"
}

has_lent_nothing() {
    (($(lent_by "$1") == 0))
}

test_three_lost_from_4_plus_2_end_the_job() {
    local index
    start_pool 6
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy 4+2 --server-timeout 1s \
        --log quiet -- "${PAUSING_BALLAST[@]}"
    await_pause written
    kill_members 0 2 5
    expect_end_within 3 written
    for index in 0 2 5; do
        expect_one_line "more servers are lost than the 2 that --redundancy survives: .*${ADDRESSES[index]}"
    done
}

test_a_lone_server_that_comes_back_empty_ends_the_job() {
    start_pool 1
    start_job farpage run -m 16M --servers "$SERVER" -- "${PAUSING_BALLAST[@]}"
    await_pause written
    kill_members 0
    start_member 0
    expect_end_within 3 written
    expect_one_line "server $SERVER has lost this job's pages"
}

test_too_few_servers_are_refused_at_the_start() {
    start_pool 2
    run_job 125 farpage run --servers "$(pool_list)" --redundancy 2+1 -- echo started
    expect_one_line "needs 3 servers, and --servers names 2"
    run_job 125 farpage run --servers "$SERVER,localhost:${SERVER##*:}" --redundancy mirror -- true
    expect_one_line "are one and the same"
}

test_a_job_spreads_by_free_room() {
    CAPACITY=256M start_member 0 127.0.0.1:0
    CAPACITY=768M start_member 1 127.0.0.1:0
    start_job farpage run -m 16M --servers "$(pool_list)" -- ballast 144 write pause:written check
    await_pause written
    (($(lent_by 0) >= 24 * MIB && $(lent_by 1) >= 2 * $(lent_by 0))) ||
        fail "they lend $(lent_by 0) and $(lent_by 1) bytes"
    resume written
    finish_job 0
}

# usage: expect_overhead_at_most PERCENT FAR_MIB
expect_overhead_at_most() {
    expect_at_most "bytes on the servers for $2 MiB of far data" \
        "$(lent_by 0 1 2 3 4 5)" $(($2 * MIB * $1 / 100))
}

# With a budget of 24 MiB, 450 MiB at least are far.
test_the_room_that_4_plus_2_takes() {
    local sample
    start_pool 6
    start_job farpage run -m 24M --servers "$(pool_list)" --redundancy 4+2 -- \
        ballast 474 write pause:written
    await_pause written
    expect_overhead_at_most 160 450
    resume written
    finish_job 0

    start_job farpage run -m 24M --servers "$(pool_list)" --redundancy 4+2 --stats stats.json -- \
        ballast 474 write scatter pause:0 scatter pause:1 scatter pause:2 check
    for sample in 0 1 2; do
        await_pause $sample
        expect_overhead_at_most 172 450
        resume $sample
    done
    finish_job 0
    expect_stats stats.json ".pages_compacted > 0 and .peak_stored_bytes <= 1.72 * 450 * $MIB"
    jq --raw-output '"\(.bytes_rewritten / .bytes_written) bytes rewritten for each one stored"' stats.json
}

run_tests "$@"
