#!/bin/bash
# `farpage top` without a terminal, and the pager's side of it.
# shellcheck source=watching.sh
source "$(dirname "$0")/watching.sh"

test_a_paging_job_and_its_servers() {
    start_pool 2
    start_paging_job --servers "$POOL" --redundancy mirror
    await_sample '.far_bytes >= 16 * 1048576 and .local_bytes > 0 and .faults_per_second > 0 and
        .fetched_bytes_per_second > 0 and .fault_p50_us > 0 and .fault_p99_us >= .fault_p50_us and
        .stall_share > 0 and .prefetch_accuracy > 0.5 and .pages_written > 0 and
        .server_bytes >= 32 * 1048576 and .compressed_bytes == 0'
    expect_stats sample.json ".schema_version == 1 and (.jobs[0] | .pid == $JOB_PID and
        .uid == $EUID and .budget_bytes == 32 * $MIB and .redundancy == \"mirror\" and
        .command == \"sh pages \" + env.HOSTILE_SHOWN and
        ([.servers[] | .transport + \"://\" + .address] | join(\",\")) == env.POOL)"
    await_sample '.degraded == false and [.servers[].health] == ["up", "up"]'

    kill_server_of_paging_job 1
    await_sample '.degraded and [.servers[].health] == ["up", "lost"]'
    farpage top --interval 100ms --pid "1,$JOB_PID" >table
    expect_text table '^ *PID +LOCAL +BUDGET +FAR +FAULTS/S +P50 +P99 +STALL +PREFETCH +TOTAL +UNPAGED +REMOTE +DISK +COMPRESSED +SERVERS +COMMAND$'
    expect_text table "^ *$JOB_PID .* 32 MiB .* 1 lost, degraded  sh pages "
    grep -Fq "$HOSTILE_SHOWN" table || fail "the command is not text: $(cat -v table)"
    finish_paging_job
    expect_stats stats.json ".faults >= $(jq '.jobs[0].faults' sample.json)"
}

test_a_bare_preload_whose_server_is_away() {
    start_server
    start_job env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=32M FARPAGE_SERVERS="$SERVER" \
        FARPAGE_SERVER_TIMEOUT=5m ballast 48 write pause:full
    await_pause full
    await_sample '.command == "ballast 48 write pause:full" and .far_bytes >= 16 * 1048576 and
        .faults > 0 and .faults_per_second == 0 and .fault_p50_us == null and .stall_share == 0'
    kill -KILL "$SERVER_PID"
    await_sample '.servers[0].health == "away" and .redundancy == "none" and .degraded == false'
    kill -KILL "$PROGRAM_PID"
    finish_job 137
}

test_the_tiers_of_a_job_without_servers() {
    local directory=$'%n\e[2J\xff'
    mkdir "$directory"
    start_job farpage run -m 32M --spill-dir "$directory" -- ballast 48 write pause:full
    await_pause full
    await_sample '.spilled_bytes >= 16 * 1048576 and .server_bytes == 0 and .embedded == false and
        (.spill_dir | endswith("/%n\\x1b[2J\\xff"))'
    farpage top --interval 100ms --pid "$JOB_PID" >table
    expect_text table ' 0 B +[0-9.]+ MiB +[0-9.]+ (B|[KM]iB)  none +ballast'
    resume full
    finish_job 0

    start_job farpage run -m 32M --spill-dir none -- ballast 48 write pause:again
    await_pause again
    await_sample '.compressed_bytes >= 16 * 1048576 and .spilled_bytes == 0 and .embedded and
        .spill_dir == ""'
    resume again
    finish_job 0
}

test_a_region() {
    local holder=$BUILD_DIR/tests/cli/top/region-holder hold
    [[ $(ldd "$holder") != *libtsan* ]] || skip "regions do not run under ThreadSanitizer"
    mkfifo input
    (sleep infinity >input) &
    hold=$!
    end_with_test $hold
    start_job env FARPAGE_LOCAL_MEMORY=32M "$holder" <input
    await_sample '(.command | endswith("region-holder")) and .far_bytes >= 32 * 1048576 and
        .servers == []'
    kill $hold
    finish_job 0
}

start_idle_job() {
    start_job farpage run -m 32M --log info -- ballast 1 pause:idle
    await_pause idle
}

test_a_job_ends_while_callers_never_read() {
    start_idle_job
    "$TESTS_DIR/cli/top/caller.py" "$(socket_of "$JOB_PID")" rudely >caller.out &
    local caller=$!
    end_with_test $caller
    await "the caller" grep -qs calling caller.out
    resume idle
    finish_job 0
    wait $caller
    ! socket_of "$JOB_PID" || fail "the socket is still there"
}

test_an_answer_holds_no_secret() {
    start_idle_job
    local ticket answer
    ticket=$(tr '\0' '\n' <"/proc/$PROGRAM_PID/environ" | sed -n 's/^FARPAGE_INTERNAL_JOB=//p')
    answer=$("$TESTS_DIR/cli/top/caller.py" "$(socket_of "$JOB_PID")" once)
    [[ $answer == *$(printf ballast | od -An -tx1 | tr -d ' ')* ]] || fail "no answer: $answer"
    ((${#ticket} > 64)) || fail "no ticket"
    for offset in 16 32 48 64; do
        [[ $answer != *"${ticket: -offset:16}"* ]] || fail "part of a secret is in the answer"
    done
    resume idle
    finish_job 0
}

test_users_see_only_their_own() {
    ((EUID == 0)) || skip "only root can be several users"
    start_idle_job
    [[ ! $("$TESTS_DIR/cli/top/caller.py" "$(socket_of "$JOB_PID")" once 60001) ]] ||
        fail "the pager has answered another user"
    resume idle
    finish_job 0

    start_impostor stranger
    chmod 755 .
    cp "$BUILD_DIR/farpage-top" .
    setpriv --reuid 60001 ./farpage-top --json --pid "$JOB_PID" >sample.json
    expect_stats sample.json '.jobs == []'
}

test_bad_answers() {
    local pids=
    for behaviour in short huge; do
        start_impostor $behaviour
        pids+=,$JOB_PID
    done
    farpage top --json --interval 100ms --pid "$pids" >sample.json
    expect_stats sample.json '[.jobs[].state] == ["unreadable", "unreadable"]'
}

test_arguments() {
    farpage top --json --pid $$ >sample.json
    expect_stats sample.json '. == {schema_version: 1, jobs: []}'
    run_job 0 farpage top --help
    expect_text job.out '^usage: farpage top'
    run_job 125 farpage top --pid $$ --interval 1ms
    expect_one_line "--interval '1ms': give from 100ms to 1h"
    run_job 125 farpage top --pid 12,x
    expect_one_line "--pid 'x': expected a whole number"
    run_job 125 farpage top --pid ''
    expect_one_line "name at least one"
    run_job 125 farpage top --pid $$ --jsno
    expect_one_line "unknown flag '--jsno'"
    expect_status 1 farpage top --pid $$ >/dev/full 2>job.log
    expect_one_line "cannot write the output"
}

run_tests "$@"
