#!/bin/bash
# Redis saves in a forked child while its parent goes on taking writes.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

readonly REDIS=(redis-server --port 0 --unixsocket redis.sock --save '' --logfile redis.log
    --enable-debug-command yes)

redis() {
    redis-cli -s redis.sock "$@"
}

info() {
    redis info everything | sed -n "s/^$1:\([0-9a-z]*\).*/\1/p"
}

is_up() {
    [[ $(redis ping 2>/dev/null) == PONG ]]
}

is_saved() {
    [[ $(info rdb_bgsave_in_progress) == 0 ]]
}

test_bgsave_is_a_snapshot() {
    need redis-server
    local at_fork job
    start_server --capacity 2G
    farpage run --local-memory 40M --servers "$SERVER" --stats stats.json -- "${REDIS[@]}" &
    job=$!
    await Redis is_up
    end_with_test "$(info process_id)"

    redis debug populate 40000 key 4000
    (($(info used_memory) >= 160 << 20)) || fail "the data is not four times the budget"
    at_fork=$(redis debug digest)
    # The delay keeps the child at work while the writes below come in.
    redis config set rdb-key-save-delay 20
    redis bgsave
    redis eval 'for i = 0, 39999, 8 do
        redis.call("setrange", "key:" .. i, 100, "changed")
        redis.call("del", "key:" .. (i + 1))
    end' 0
    ! is_saved || fail "the save was over before the writes"
    await "the save" is_saved
    [[ $(info rdb_last_bgsave_status) == ok ]] || fail "the save failed: $(cat redis.log)"
    [[ $(redis debug digest) != "$at_fork" ]] || fail "the writes changed nothing"
    redis shutdown nosave
    wait $job
    expect_paged stats.json
    expect_stats stats.json '.processes == 2 and .peak_far_bytes >= 120 * 1048576'

    "${REDIS[@]}" &
    end_with_test $!
    await "the reloaded Redis" is_up
    [[ $(redis debug digest) == "$at_fork" ]] || fail "the snapshot is not the data at the fork"
}

run_tests_without_tracing "$@"
