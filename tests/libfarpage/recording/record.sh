#!/bin/bash
# --record and `farpage tune`, on real jobs and servers.
# shellcheck source=../../e2e/job.sh
source "$(dirname "$0")/../../e2e/job.sh"
PATH=$BUILD_DIR/tests/libfarpage/recording:$PATH

# usage: record [FLAG]... -- COMMAND...
record() {
    run_job 0 farpage run -m 16M --record job.rec --stats stats.json "$@"
}

# usage: expect_prediction JQ_CONDITION [FLAG]...
expect_prediction() {
    farpage tune --json "${@:2}" >tuned.json
    expect_stats tuned.json "$1"
}

test_a_bare_preload_leaves_a_whole_recording_without_contents() {
    run_job 0 env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=16M FARPAGE_RECORD=job.rec \
        FARPAGE_STATS=stats.json /usr/bin/python3 -c \
        'text = bytes.fromhex("5333637233745f6d61726b") * 4000000; assert text.count(b"k") == 4000000'
    expect_paged stats.json
    ! grep -qa S3cr3t_mark job.rec || fail "the recording holds the program's data"
    expect_at_most "bytes recorded" "$(stat -c %s job.rec)" $((MIB / 4))
    expect_prediction '.predicted.pages_fetched > 4096 and (.warnings | length) == 1' job.rec
}

test_the_recording_of_a_killed_pager_opens() {
    start_job farpage run -m 16M --log info --record job.rec -- ballast 32 write hop pause:end check
    await_pause end
    await "the recording to be written" sh -c \
        'farpage tune --json job.rec | jq -e ".predicted.pages_fetched > 4096" >/dev/null'
    kill -KILL "$(pager_pid)"
    finish_job 125
    expect_prediction 'any(.warnings[]; test("only part"))' job.rec
}

test_only_a_recording_is_replaced() {
    echo precious >data
    run_job 125 farpage run --record data -- touch ran
    expect_one_line "--record .*data.*not a recording"
    [[ $(<data) == precious && ! -e ran ]] || fail "the file was changed, or the program ran"
    run_job 125 farpage run --record -- true
    expect_one_line "expected the name of a file"

    record -- echo first
    record -- echo second
    expect_prediction '.command == "echo second"' job.rec
    run_job 125 farpage run --record job.rec --local-memory 1 -- echo third
    expect_prediction '.command == "echo second"' job.rec
}

test_a_job_inside_a_recorded_one_leaves_the_recording_alone() {
    record -- sh -c 'farpage run -- echo inner && ballast 24 write check'
    expect_text job.out inner
    expect_one_line 'job.rec.*another job is being recorded there'
    expect_prediction '(.command | startswith("sh -c")) and .predicted.pages_fetched > 0' job.rec
}

test_a_job_that_fitted_keeps_its_default_budget() {
    run_job 0 farpage run --record job.rec -- ballast 24 write check
    expect_prediction '.predicted.slowdown == 1 and any(.warnings[]; test("fetched no page")) and
        all(.settings[]; .variable != "FARPAGE_LOCAL_MEMORY")' job.rec
}

test_the_statistics_cannot_go_to_the_recording() {
    run_job 125 farpage run --record job.rec --stats ./job.rec -- true
    expect_one_line '--record .*--stats would overwrite it'
    cp "$TESTS_DIR/libfarpage/recording/version-1.rec" job.rec
    run_job 125 farpage run --record job.rec --stats ./job.rec -- true
    cmp "$TESTS_DIR/libfarpage/recording/version-1.rec" job.rec
}

test_a_job_outlives_a_recording_that_cannot_be_written() {
    start_job farpage run -m 16M --log info --record job.rec -- ballast 32 write pause:limit hop
    await_pause limit
    prlimit --pid "$(pager_pid)" --fsize=8192
    resume limit
    finish_job 0
    expect_text job.log 'cannot write the recording .*File too large.*goes on without it'
    expect_text job.out hop
    expect_prediction 'any(.warnings[]; test("only part"))' job.rec
}

test_a_recording_of_version_1_opens() {
    expect_prediction '.command == "ballast 24 write check sample" and .predicted.pages_fetched > 0' \
        "$TESTS_DIR/libfarpage/recording/version-1.rec"
}

# usage: expect_predicted_misses RECORDED_BUDGET 'LARGER_BUDGET...' COMMAND...
expect_predicted_misses() {
    local budget measured run
    ! is_sanitized || skip "it counts the same under sanitizers, only slowly"
    record --local-memory "$1" -- "${@:3}"
    for budget in $2; do
        farpage tune --json --local-memory "$budget" job.rec >tuned.json
        # Which pages leave depends on timing, so the prediction is for the median run.
        for run in 1 2 3; do
            # shellcheck disable=SC2046 # One word for each setting.
            run_job 0 env $(jq -r '.settings[] | "\(.variable)=\(.value)"' tuned.json) \
                farpage run --stats "run-$run.json" -- "${@:3}"
        done
        measured=$(jq --slurp 'map(.pages_fetched) | sort[1]' run-?.json)
        echo "$budget: $(jq .predicted.pages_fetched tuned.json) predicted, $measured fetched"
        expect_stats tuned.json ".predicted.pages_fetched / $measured | . > 0.85 and . < 1.15"
    done
}

test_random_misses_at_larger_budgets_are_predicted() {
    expect_predicted_misses 24M '40M 64M' skewed 96 100000 1
}

# A third of the loop stays local throughout the recording, and raises no fault.
test_a_loops_misses_at_a_larger_budget_are_predicted() {
    expect_predicted_misses 56M 120M ballast 144 write check check check check check check
}

test_a_shell_sources_the_settings_and_the_job_runs_with_them() {
    local servers=()
    for _ in 1 2 3 4; do
        start_server --capacity 256M
        servers+=("$SERVER")
    done
    # shellcheck disable=SC2016 # It is for the job's command line.
    record --servers "$SERVER" -- sh -c 'ballast 48 write check' $'\ntouch owned\n$(touch owned)\e[2J'
    FARPAGE_REDUNDANCY=16+8 farpage tune job.rec --servers "$(IFS=, && echo "${servers[*]}")" \
        --survive 1 --max-slowdown '0.1 %' >tuned.sh
    ! grep -q $'\e' tuned.sh || fail "the settings hold an escape"
    [[ $(grep -B1 '^FARPAGE_' tuned.sh | grep -c '^# .*\.$') == 8 ]] ||
        fail "not eight settings with a reason each: $(cat tuned.sh)"
    expect_text tuned.sh '^FARPAGE_REDUNDANCY=2\+1$'

    run_job 0 sh -c '. ./tuned.sh && farpage run --stats stats.json -- ballast 48 write check'
    [[ ! -e owned ]] || fail "the recorded command line was run"
    expect_stats stats.json "(.servers | length) == 4 and .budget_bytes >= 48 * $MIB and
        .budget_bytes < 64 * $MIB"
    expect_prediction '.settings[-1].value == "16M"' job.rec --max-slowdown 100000x
}

# usage: expect_refusal STATUS EXTENDED_REGEX ARGUMENT...
expect_refusal() {
    run_job "$1" farpage tune "${@:3}"
    expect_one_line "$2"
    expect_output ''
}

test_tune_names_what_is_wrong() {
    cp "$TESTS_DIR/libfarpage/recording/version-1.rec" job.rec
    start_server
    expect_refusal 125 'name one recording'
    expect_refusal 125 "'gone.rec': cannot open" gone.rec
    expect_refusal 125 "unknown flag '--fast'" job.rec --fast
    expect_refusal 125 "--max-slowdown '0.5'.*at least 1" job.rec --max-slowdown 0.5
    expect_refusal 125 "--max-slowdown '1,5'" job.rec --max-slowdown 1,5
    expect_refusal 125 "--local-memory '100' is below the recorded 16 MiB" job.rec -m 100
    expect_refusal 125 'needs 3 servers' job.rec --servers "$SERVER" --survive 2
    stop_server
    expect_refusal 1 "$SERVER" job.rec --servers "$SERVER"
}

run_tests "$@"
