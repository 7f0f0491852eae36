# shellcheck shell=bash
# Runs one job at a time, and fails the test on whatever any of its processes reports.
#
# The job's stdout goes to job.out and its stderr to job.log. The pager outlives the launcher, so
# job.log carries a lock that lasts until the last process that has it as stderr is gone.

# shellcheck source=tests/harness/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../harness/harness.sh"

TESTS_DIR=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
export TESTS_DIR PATH=$BUILD_DIR/tests/e2e:$PATH LC_ALL=C
readonly MIB=$((1 << 20))
JOB_PATIENCE_SECONDS=120

# usage: start_job COMMAND...
# Sets JOB_PID.
start_job() {
    local log report=log_path=$PWD/sanitizer
    rm -f job.log stats.json ./*.paused ./*.resume
    exec {log}>>job.log
    flock "$log"
    # Under nohup, and in the background, it would ignore these signals.
    env --default-signal=HUP,INT,QUIT "ASAN_OPTIONS=${ASAN_OPTIONS-}:$report" \
        "TSAN_OPTIONS=${TSAN_OPTIONS-}:$report" "UBSAN_OPTIONS=${UBSAN_OPTIONS-}:$report" \
        "$@" <&0 >job.out 2>&"$log" {log}>&- &
    JOB_PID=$!
    exec {log}>&-
    end_with_test $JOB_PID
}

expect_no_reports() {
    local file
    for file in sanitizer.* job.log job.out server.log; do
        [[ -f $file ]] || continue
        if grep -Eq 'Sanitizer|runtime error:|internal error|Assertion .* failed|wrong byte' "$file"; then
            fail "in $file: $(cat "$file")"
        fi
    done
}

# usage: finish_job STATUS
# Waits for every process of the job, the pager included.
finish_job() {
    local status=0
    flock --wait $JOB_PATIENCE_SECONDS job.log true || fail "the job hangs: $(cat job.log)"
    wait "$JOB_PID" || status=$?
    expect_no_reports
    ((status == $1)) || fail "status $status, not $1: $(cat job.log)"
}

# usage: run_job STATUS COMMAND...
run_job() {
    start_job "${@:2}"
    finish_job "$1"
}

# A clean exit lets the sanitizers have their say.
stop_server() {
    kill -TERM "$SERVER_PID"
    wait "$SERVER_PID" || fail "the server ended with status $?: $(cat server.log)"
    expect_no_reports
}

has_paused_or_ended() {
    [[ -s $1.paused ]] || flock --nonblock job.log true
}

# usage: await_pause NAME
# Waits for ballast's step pause:NAME, and sets PROGRAM_PID.
await_pause() {
    await "the program to reach '$1'" has_paused_or_ended "$1"
    [[ -s $1.paused ]] || fail "the job ended before '$1': $(cat job.log)"
    PROGRAM_PID=$(<"$1.paused")
    end_with_test "$PROGRAM_PID"
}

resume() {
    : >"$1.resume"
}

# The job must run with `--log info`.
pager_pid() {
    sed -n 's/^farpage: pager \([0-9]*\) serves.*/\1/p' job.log | grep .
}

is_stopped() {
    ! grep -hs '^State:' /proc/"$1"/task/*/status | grep -qv 'T (stopped)'
}

freeze() {
    kill -STOP "$1"
    await "process $1 to stop" is_stopped "$1"
}

expect_silence() {
    [[ ! -s job.log ]] || fail "the job said: $(cat job.log)"
}

# usage: expect_one_line EXTENDED_REGEX
expect_one_line() {
    (($(wc -l <job.log) == 1)) || fail "not one line: $(cat job.log)"
    expect_text job.log "^farpage: .*$1"
}

# usage: expect_output TEXT
expect_output() {
    [[ $(<job.out) == "$1" ]] || fail "the job printed '$(<job.out)', not '$1'"
}

# usage: expect_at_most WHAT VALUE LIMIT
expect_at_most() {
    echo "$1: $2, at most $3"
    (($2 <= $3)) || fail "$1 is over its limit"
}

# usage: expect_far_mib MIB
# At least this much was far at once, and as much came back.
expect_far_mib() {
    expect_stats stats.json ".peak_far_bytes >= $1 * $MIB and .pages_fetched * 4096 >= $1 * $MIB"
}

# usage: expect_end_within SECONDS PAUSE
# The paused program needs a lost page as soon as it resumes.
expect_end_within() {
    local start=${EPOCHREALTIME/./}
    resume "$2"
    finish_job 125
    expect_at_most "milliseconds to the end" $(((${EPOCHREALTIME/./} - start) / 1000)) $(($1 * 1000))
    # Whether a page had to leave while the server was away is a matter of timing.
    sed -i '/^farpage: pages go to the disk file .* is back$/d' job.log
}
