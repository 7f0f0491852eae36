#!/bin/bash
# To its caller, `farpage run` behaves like timeout(1).
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

test_the_status_is_the_programs() {
    run_job 0 farpage run true
    run_job 42 farpage run -- sh -c 'exit 42'
    run_job 137 farpage run -- sh -c 'kill -KILL $$'
    run_job 42 env --ignore-signal=CHLD farpage run -- sh -c 'exit 42'
    expect_silence
}

test_a_program_that_cannot_be_started() {
    run_job 127 farpage run -- no-such-program
    expect_one_line "cannot run 'no-such-program'"
    touch data
    run_job 126 farpage run -- ./data
    expect_one_line "cannot run './data'"
}

test_stdin_stdout_and_later_flags_belong_to_the_program() {
    run_job 0 farpage run grep -m 1 b <<<$'a\nb1\nb2'
    expect_output b1
    expect_silence
}

test_closed_standard_descriptors_stay_closed() {
    run_job 0 sh -c 'exec peak-memory peak sh -c "exec farpage run -m 16M --stats stats.json -- \
        sh -c \"! [ -e /dev/fd/0 -o -e /dev/fd/1 -o -e /dev/fd/2 ] && ballast 32 write check\" \
        <&- >&- 2>&-"'
    expect_far_mib 16
}

test_the_program_inherits_the_callers_signal_state_and_descriptors() {
    local caller=(env --ignore-signal=HUP --block-signal=USR1)
    run_job 0 "${caller[@]}" grep -E '^Sig(Blk|Ign)' /proc/self/status
    mv job.out native.out
    run_job 0 "${caller[@]}" farpage run -- grep -E '^Sig(Blk|Ign)' /proc/self/status
    diff native.out job.out
    run_job 0 ls /proc/self/fd 7</dev/null
    mv job.out native.out
    run_job 0 farpage run -- ls /proc/self/fd 7</dev/null
    diff native.out job.out
}

test_signals_reach_the_program() {
    local signal
    for signal in HUP INT TERM USR1 ALRM; do
        start_job farpage run -m 16M -- ballast 24 write pause:written
        await_pause written
        kill -"$signal" "$JOB_PID"
        finish_job $((128 + $(kill -l "$signal")))
        expect_silence
    done
}

test_a_program_can_save_its_work_after_a_signal() {
    start_job farpage run -m 16M --stats stats.json -- bash -c '
        trap "ballast 32 write check; exit 7" TERM
        echo $$ >ready.paused
        while :; do sleep 0.02; done'
    await_pause ready
    kill -TERM "$JOB_PID"
    finish_job 7
    expect_far_mib 16
}

test_an_existing_preload_is_kept() {
    ! is_sanitized || skip "a sanitized launcher refuses to start behind a preload"
    run_job 0 env LD_PRELOAD=libresolv.so.2 farpage run -- cat /proc/self/maps
    expect_text job.out libresolv
    expect_text job.out libfarpage-preload
}

test_the_statistics_are_there_when_it_returns() {
    start_server
    run_job 0 sh -c "farpage run -m 16M --servers $SERVER --stats first.json -- \
        sh -c 'cd / && ballast 48 write check sample' && cp first.json stats.json"
    expect_stats stats.json ".schema_version == 1
        and .servers == [{address: \"$SERVER\", transport: \"tcp\"}]
        and ([.faults, .demand_fetches, .pages_fetched, .pages_written, .pages_prefetched,
              .prefetches_used, .peak_local_bytes, .peak_far_bytes, .stall_seconds,
              .fault_p50_us, .fault_p99_us] | all(type == \"number\" and . > 0))
        and .demand_fetches <= .faults and .prefetches_used <= .pages_prefetched
        and .pages_prefetched <= .pages_fetched and .fault_p50_us <= .fault_p99_us
        and .peak_local_bytes <= 16 * $MIB and .peak_far_bytes <= 49 * $MIB"
}

test_the_statistics_are_rewritten_after_the_last_descendant() {
    start_job farpage run -m 16M --stats stats.json -- sh -c 'ballast 48 pause:idle write check &'
    await_pause idle
    await "the launcher to return" test ! -e "/proc/$JOB_PID"
    expect_stats stats.json '.pages_written == 0'
    resume idle
    finish_job 0
    expect_output $'pause:idle\nwrite\ncheck'
    expect_far_mib 32
}

test_the_pager_keeps_no_pipe_of_the_caller_open() {
    start_job bash -c "farpage run -m 16M -- \
        sh -c 'ballast 24 write pause:written check >/dev/null 2>&1 &' 2>&1 | cat; touch drained
        while [ ! -e written.resume ]; do sleep 0.02; done"
    await_pause written
    await "the end of the pipe" test -e drained
    resume written
    finish_job 0
}

test_the_pager_ignores_signals_meant_for_the_job() {
    local signal
    start_job farpage run -m 16M --log info --stats stats.json -- ballast 48 write pause:written check
    await_pause written
    for signal in TERM INT HUP TSTP QUIT USR1 PIPE; do
        kill -"$signal" "$(pager_pid)"
    done
    resume written
    finish_job 0
    expect_far_mib 32
}

has_nothing_lent() {
    [[ $(grep 'now lent' server.log | tail -n 1) == *'; 0 bytes now lent' ]]
}

test_slabs_are_taken_back_however_the_job_ends() {
    local flags
    start_server --log debug
    flags=(-m 16M --servers "$SERVER" --log info)
    run_job 0 farpage run "${flags[@]}" -- ballast 48 write
    await "the slabs of a finished job" has_nothing_lent

    start_job farpage run "${flags[@]}" -- ballast 48 write pause:written
    await_pause written
    ! has_nothing_lent || fail "the job borrowed nothing"
    kill -KILL "$JOB_PID" "$PROGRAM_PID"
    finish_job 137
    await "the slabs of a killed job" has_nothing_lent
    stop_server

    # A killed pager says no goodbye.
    start_server --log debug --grace 200ms
    start_job farpage run -m 16M --servers "$SERVER" --log info -- ballast 48 write pause:written
    await_pause written
    kill -KILL "$(pager_pid)"
    finish_job 125
    await "the slabs of a killed pager" has_nothing_lent
    stop_server
}

# usage: on_terminal [type TEXT | expect REGEX]...
on_terminal() {
    run_job 0 peak-memory peak python3 "$TESTS_DIR/e2e/terminal.py" "$@"
}

test_the_summary_on_a_terminal() {
    start_server
    on_terminal \
        type $'farpage run -m 16M -- ballast 32 write\n' \
        expect 'at most .* local \(budget 16 MiB\)' \
        expect "far, on this machine's disk" \
        type $'farpage run -m 16M --spill-dir none -- ballast 32 write\n' \
        expect 'far, on the embedded store.* saves only what compression gives' \
        type "farpage run -m 16M --servers $SERVER -- ballast 32 write"$'\n' \
        expect "far, on $SERVER over TCP" \
        type $'farpage run -m 16M -- true\n' expect 'no page went far\s+ready> ' \
        type $'farpage run --log quiet -- echo alone\n' expect '\nalone\s+ready> '
}

test_settings_inside_a_running_job_get_a_warning() {
    run_job 0 farpage run -m 16M -- env FARPAGE_LOCAL_MEMORY=32M env true
    expect_one_line "'FARPAGE_LOCAL_MEMORY=32M' has no effect inside a job"
}

test_statistics_on_stdout() {
    run_job 0 farpage run -m 16M --stats - -- true
    expect_stats job.out '.budget_bytes == 16777216'
}

test_ctrl_c() {
    on_terminal \
        type $'farpage run -m 16M -- ballast 32 write pause:for_ever\n' expect '\nwrite' \
        type $'\003' expect 'ready> ' type $'echo status $?\n' expect 'status 130'
}

test_ctrl_c_breaks_off_a_script() {
    on_terminal \
        type $'bash -c "farpage run -- ballast 1 write pause:for_ever; touch went_on"\n' \
        expect '\nwrite' type $'\003' expect 'ready> '
    [[ ! -e went_on ]] || fail "the script went on"
}

test_ctrl_z() {
    on_terminal \
        type $'farpage run -m 16M --stats stats.json -- ballast 48 write pause:written check\n' \
        expect '\nwrite' type $'\032' expect 'Stopped' \
        type $'until [[ $(ps -o state= -p $(pgrep -P $(jobs -p) ballast)) == T ]]; do :; done\n' \
        type $'touch written.resume; fg; echo status $?\n' expect '\ncheck' expect 'status 0'
    expect_far_mib 32
}

run_tests "$@"
