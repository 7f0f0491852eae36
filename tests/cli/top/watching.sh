# shellcheck shell=bash
# What the tests of `farpage top` share. They name their own jobs with --pid, or have a network
# namespace to themselves, so other jobs on the machine are neither asked nor in the way.

# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../e2e/job.sh"

export HOSTILE=$'<script>alert(1)</script>\e[2J\e]0;owned\a%n\xff\xc2\x9b日本'
export HOSTILE_SHOWN="\$'<script>alert(1)</script>\x1b[2J\x1b]0;owned\x07%n\xff\xc2\x9b日本'"

# usage: start_pool COUNT
# Sets POOL, ADDRESSES and SERVER_PIDS.
start_pool() {
    ADDRESSES=() SERVER_PIDS=()
    while ((${#ADDRESSES[@]} < $1)); do
        start_server --capacity 512M
        ADDRESSES+=("$SERVER") SERVER_PIDS+=("$SERVER_PID")
    done
    POOL=$(IFS=, && echo "${ADDRESSES[*]/#/tcp://}")
    export POOL
}

# usage: start_paging_job FLAG...
# It pages, and checks what it reads, until finish_paging_job.
start_paging_job() {
    cat >pages <<'SCRIPT'
until [ -e enough ]; do
    ballast 48 write $([ -e hold ] && echo pause:held) check sample || exit
done
SCRIPT
    start_job farpage run -m 32M --stats stats.json "$@" -- sh pages "$HOSTILE"
}

finish_paging_job() {
    : >enough
    finish_job 0
    expect_paged stats.json
}

# usage: sample_is JQ_CONDITION
# The condition is on the job of JOB_PID.
sample_is() {
    need_feature top
    farpage top --json --interval 100ms --pid "$JOB_PID" >sample.json || fail "top has failed"
    jq --exit-status ".jobs | length == 1 and (.[0] | $1)" sample.json >/dev/null
}

await_sample() {
    local deadline=$((SECONDS + 60))
    until sample_is "$1"; do
        ((SECONDS < deadline)) || fail "$1 never held: $(cat sample.json job.log)"
    done
}

# usage: kill_server_of_paging_job INDEX
# On a busy machine, a job that is writing can be short of redundancy at any moment.
kill_server_of_paging_job() {
    : >hold
    await_pause held
    rm hold
    await_sample '.degraded == false and .far_bytes >= 16 * 1048576'
    kill -KILL "${SERVER_PIDS[$1]}"
    resume held
}

socket_of() {
    grep -om1 "farpage-top-$1-[0-9a-f]*" /proc/net/unix
}

# usage: start_impostor BEHAVIOUR [COUNT]
# Sets JOB_PID to the id in its sockets' names.
start_impostor() {
    "$TESTS_DIR/cli/top/impostor.py" "$@" >"impostor.$1" &
    JOB_PID=$!
    end_with_test $JOB_PID
    await "the impostor" grep -qs ready "impostor.$1"
}
