# shellcheck shell=bash
# A job that churns its memory on several servers. A server is known by its index.

# shellcheck source=tests/e2e/job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../e2e/job.sh"

PATH=$BUILD_DIR/tests/libfarpage/store/redundancy:$PATH
ADDRESSES=() PIDS=()

# usage: launch INDEX HOST:PORT
# A script that keeps its servers elsewhere replaces this.
launch() {
    start_server --listen "$2" --no-auth --capacity "${CAPACITY:-1G}"
}

# usage: start_member INDEX [HOST:PORT]
# By default it starts where it was before.
start_member() {
    launch "$1" "${2:-${ADDRESSES[$1]}}"
    ADDRESSES[$1]=$SERVER PIDS[$1]=$SERVER_PID
}

# usage: start_pool COUNT [HOST]
start_pool() {
    local index
    for ((index = 0; index < $1; index++)); do
        start_member $index "${2:-127.0.0.1}:0"
    done
}

pool_list() {
    local IFS=,
    echo "${ADDRESSES[*]}"
}

# usage: kill_members INDEX...
kill_members() {
    local index
    for index; do
        kill -KILL "${PIDS[index]}"
    done
    for index; do
        wait "${PIDS[index]}" 2>/dev/null || true
    done
}

# usage: start_churn REDUNDANCY MIB [FLAG]...
start_churn() {
    rm -f stop progress
    start_job farpage run -m 24M --servers "$(pool_list)" --redundancy "$1" --log info \
        --stats stats.json "${@:3}" -- churn "$2" "${SEED:-1}" ${NOISE:+--noise}
    await_progress 20
}

rounds_played() {
    stat --format %s progress 2>/dev/null || echo 0
}

# usage: holds_while_running COMMAND...
holds_while_running() {
    ! has_ended "$JOB_PID" || fail "the job has ended: $(tail job.log)"
    "$@"
}

has_played() {
    (($(rounds_played) >= $1))
}

# usage: await_progress ROUNDS
# Each reads and writes far pages, and every eighth of a thread forks.
await_progress() {
    await "the job to get on" holds_while_running has_played $(($(rounds_played) + $1))
}

# usage: last_news_is EXTENDED_REGEX TEXT
# The last line of the job's log that matches the first has the second.
last_news_is() {
    [[ $(grep -E "$1" job.log | tail -n 1) == *"$2"* ]]
}

await_absence() {
    await "the job to miss ${ADDRESSES[$1]}" holds_while_running \
        last_news_is "server ${ADDRESSES[$1]} is (away|back)" " is away"
}

await_return() {
    await "the job to find ${ADDRESSES[$1]}" holds_while_running \
        last_news_is "server ${ADDRESSES[$1]} is (away|back)" " is back"
}

has_full_redundancy() {
    local lines='is away|is back|short of redundancy|full redundancy'
    ! grep -Eq "$lines" job.log || last_news_is "$lines" "full redundancy"
}

await_full_redundancy() {
    await "repair" holds_while_running has_full_redundancy
}

# usage: kill_under_load INDEX...
# They die with the job's transfers waiting.
kill_under_load() {
    local index
    for index; do
        freeze "${PIDS[index]}"
    done
    sleep 0.02
    kill_members "$@"
}

finish_churn() {
    : >stop
    finish_job 0
    expect_output "every page holds"
    expect_paged stats.json
}

# usage: lent_by INDEX...
lent_by() {
    local index named=()
    for index; do
        named+=("${ADDRESSES[index]}")
    done
    farpage pool status --json "${named[@]}" | jq '[.servers[].lent_bytes] | add'
}

# usage: expect_said COUNT EXTENDED_REGEX
expect_said() {
    (($(grep -Ec "$2" job.log) == $1)) || fail "not $1 times '$2' in: $(cat job.log)"
}
