#!/bin/bash
# Whatever is lost or runs out, the program ends with the cause and reads no wrong byte.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

readonly PAUSING_BALLAST=(ballast 48 write pause:written check)

start_job_on_server() {
    start_server
    start_job farpage run -m 16M --servers "$SERVER" --server-timeout 1s -- "$@"
    await_pause written
}

test_a_killed_server() {
    start_job_on_server "${PAUSING_BALLAST[@]}"
    kill -KILL "$SERVER_PID"
    expect_end_within 3 written
    expect_one_line "lost the connection to server $SERVER"
}

test_a_killed_server_under_a_program_that_only_writes() {
    FARPAGE_SPILL_DIR=none start_job_on_server ballast 48 pause:written write
    kill -KILL "$SERVER_PID"
    expect_end_within 3 written
    expect_one_line "lost the connection to server $SERVER"
}

test_a_silent_server() {
    start_job_on_server "${PAUSING_BALLAST[@]}"
    freeze "$SERVER_PID"
    expect_end_within 3 written
    expect_one_line "server $SERVER has not answered for 1 ?s.*--server-timeout"
}

test_a_server_that_is_back_in_time_is_no_failure() {
    start_server
    start_job farpage run -m 16M --servers "$SERVER" --stats stats.json -- "${PAUSING_BALLAST[@]}"
    await_pause written
    freeze "$SERVER_PID"
    resume written
    sleep 0.3
    [[ $(<job.out) != *check* ]] || fail "the program did not need the server"
    kill -CONT "$SERVER_PID"
    finish_job 0
    expect_silence
    expect_far_mib 32
}

test_a_killed_server_under_a_bare_preload() {
    start_server
    start_job env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=16M FARPAGE_SERVERS="$SERVER" \
        FARPAGE_SERVER_TIMEOUT=1s "${PAUSING_BALLAST[@]}"
    await_pause written
    kill -KILL "$SERVER_PID"
    expect_end_within 3 written
    expect_one_line "lost the connection to server $SERVER"
}

test_a_full_server_and_no_disk() {
    start_server --capacity 16M
    run_job 125 farpage run -m 16M --servers "$SERVER" --spill-dir none --server-timeout 1s -- \
        ballast 48 write check
    expect_one_line "server $SERVER is full.*--capacity"
    stop_server
}

test_a_full_server_is_no_failure_while_another_has_room() {
    start_server --capacity 8M
    local small=$SERVER
    start_server
    run_job 0 farpage run -m 16M --servers "$small,$SERVER" --stats stats.json -- \
        ballast 64 write check
    expect_far_mib 48
}

test_a_server_that_is_just_large_enough_takes_overwrites() {
    start_server --capacity 48M
    run_job 0 farpage run -m 16M --servers "$SERVER" --spill-dir none --stats stats.json -- \
        ballast 52 write hop write check
    expect_far_mib 36
}

test_the_far_limit() {
    run_job 125 farpage run -m 16M --max-far-memory 8M --stats stats.json -- ballast 48 write check
    expect_one_line "--max-far-memory of 8 MiB"
    expect_stats stats.json ".peak_far_bytes == 8 * $MIB"
}

test_the_cause_reaches_a_pipe_even_when_quiet() {
    run_job 125 bash -o pipefail -c \
        'farpage run -m 16M --max-far-memory 8M --log quiet -- ballast 48 write 2>&1 | cat >&2'
    expect_one_line "--max-far-memory of 8 MiB"
}

# usage: corrupt_page_in PID
corrupt_page_in() {
    { corrupt-page 1000; } <"/proc/$1/maps" 3<>"/proc/$1/mem"
}

test_a_corrupt_page_on_a_server() {
    # corrupt-page skips a much larger mapping.
    CAPACITY=256M start_job_on_server "${PAUSING_BALLAST[@]}"
    corrupt_page_in "$SERVER_PID"
    resume written
    finish_job 125
    expect_one_line "corrupt from $SERVER.*checksum"
}

test_a_corrupt_page_in_the_embedded_store() {
    start_job farpage run -m 16M --spill-dir none --log info -- "${PAUSING_BALLAST[@]}"
    await_pause written
    corrupt_page_in "$(pager_pid)"
    resume written
    finish_job 125
    expect_text job.log "corrupt from the embedded store.*checksum"
}

# usage: kill_pager_of COMMAND...
kill_pager_of() {
    start_job env FARPAGE_LOCAL_MEMORY=16M FARPAGE_LOG=info "$@"
    await_pause written
    resume written
    kill -KILL "$(pager_pid)"
    finish_job 125
    expect_text job.log "^farpage: the job's pager has died"
}

test_a_killed_pager_under_an_idle_program() {
    kill_pager_of farpage run -- ballast 48 write pause:written pause:for_ever
}

test_a_killed_pager_under_a_faulting_program() {
    kill_pager_of farpage run -- ballast 48 write pause:written hop hop hop pause:for_ever
}

test_a_killed_pager_under_a_bare_preload() {
    kill_pager_of env LD_PRELOAD="$SHIM" ballast 48 write pause:written hop hop hop pause:for_ever
}

run_tests "$@"
