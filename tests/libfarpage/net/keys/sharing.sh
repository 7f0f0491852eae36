#!/bin/bash
# Real jobs on a server with a key, among strays, killed jobs and one another.
# shellcheck source=../../../e2e/job.sh
source "$(dirname "$0")/../../../e2e/job.sh"

# Sets PAGED to the start of a job's command.
start_shared_server() {
    farpage keygen pool.key
    start_server --key-file pool.key "$@"
    PAGED=(farpage run -m 16M --servers "$SERVER" --key-file "$PWD/pool.key" --stats stats.json)
}

# usage: expect_server JQ_CONDITION
expect_server() {
    farpage pool status --server-timeout 60s --json --key-file pool.key "$SERVER" >status.json
    expect_stats status.json ".servers[0] | $1"
}

# usage: start_neighbour DIRECTORY MIB
# A job beside the harness's own. It pauses at 'far' with its heap written.
start_neighbour() {
    mkdir "$1"
    env --chdir "$1" "${PAGED[@]}" -- ballast "$2" write pause:far check >"$1/job.out" 2>"$1/job.log" &
    neighbours[$1]=$!
    end_with_test $!
}
declare -A neighbours

is_far_or_gone() {
    [[ -s $1/far.paused ]] || has_ended "${neighbours[$1]}"
}

await_neighbour() {
    await "job $1 to write its heap" is_far_or_gone "$1"
    [[ -s $1/far.paused ]] || fail "job $1 has ended: $(cat "$1/job.log")"
    end_with_test "$(<"$1/far.paused")"
}

finish_neighbour() {
    wait "${neighbours[$1]}" || fail "job $1 ended with status $?: $(cat "$1/job.log")"
    [[ ! -s $1/job.log ]] || fail "job $1 said: $(cat "$1/job.log")"
    expect_paged "$1/stats.json"
}

test_a_job_runs_beside_400_stray_connections() {
    need python3
    start_shared_server --handshake-timeout 1h
    python3 "$TESTS_DIR/libfarpage/net/keys/strays.py" "${SERVER##*:}" >rounds &
    local strays=$!
    end_with_test $strays
    await "the strays" test -s rounds
    run_job 0 "${PAGED[@]}" -- ballast 48 write check scatter check
    ! has_ended $strays || fail "the strays did not last"
    expect_silence
    expect_far_mib 24
    expect_stats stats.json '.server_outages == 0'
    expect_text server.log 'not a farpage client .more like it are left out'
    expect_at_most "lines in the log" "$(wc -l <server.log)" 120
    stop_server
}

test_eight_killed_jobs_do_not_keep_the_ninth_from_running() {
    start_shared_server --capacity 128M --log info
    local round
    for ((round = 1; round <= 8; round++)); do
        start_job "${PAGED[@]}" --log info -- ballast 48 write pause:far check
        await_pause far
        expect_server ".jobs == 1 and .lent_bytes >= 32 * $MIB"
        kill -KILL "$(pager_pid)"
        finish_job 125
    done
    expect_server ".lent_bytes >= 64 * $MIB"
    run_job 0 "${PAGED[@]}" -- ballast 80 write check
    expect_far_mib 64
    local given_up
    given_up=$(sed -n 's/.*and its \([0-9]*\) MiB: another job needs the room/\1/p' server.log)
    (($(sort -n <<<"$given_up" | head -n 1) >= 32)) || fail "one held under a quarter: $given_up"
}

test_past_its_quota_a_job_is_told_full_and_another_goes_on() {
    start_shared_server --capacity 1G --quota 48M
    start_neighbour modest 32
    await_neighbour modest
    run_job 125 "${PAGED[@]}" --spill-dir none --server-timeout 2s -- ballast 96 write check
    expect_one_line "server $SERVER is full .*--quota"
    resume modest/far
    finish_neighbour modest
}

test_32_jobs_verify_their_data_at_once() {
    start_shared_server
    # So many may starve a small machine, above all under a sanitizer.
    PAGED+=(--server-timeout 5min)
    local job
    for job in {1..32}; do start_neighbour "$job" 20; done
    for job in {1..32}; do await_neighbour "$job"; done
    expect_server '.jobs == 32'
    for job in {1..32}; do resume "$job/far"; done
    for job in {1..32}; do finish_neighbour "$job"; done
    stop_server
}

run_tests "$@"
