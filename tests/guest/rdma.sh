#!/bin/bash
# Whole jobs over real verbs. It runs only inside scripts/guest, whose machine it reconfigures.
# shellcheck source=../libfarpage/store/redundancy/pool.sh
source "$(dirname "$0")/../libfarpage/store/redundancy/pool.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

start_rdma_server() {
    start_server --listen "$GUEST_ADDRESS:0" --no-auth --capacity 256M "$@"
}

expect_rdma() {
    expect_stats stats.json '.servers[0].transport == "rdma"'
}

# usage: set_mtu BYTES
set_mtu() {
    ip link set lo mtu "$1"
    ip link set net0 mtu "$1"
}

# usage: run_at_a_third MTU SCHEME
run_at_a_third() {
    set_mtu "$1"
    start_rdma_server
    run_job 0 farpage run -m 16M --servers "$2$SERVER" --stats stats.json -- \
        ballast 48 write check sample
    expect_silence
    expect_rdma
    expect_far_mib 32
    stop_server
}

test_a_third_of_its_memory_with_1500_byte_links() {
    run_at_a_third 1500 rdma://
}

test_a_third_of_its_memory_with_9000_byte_links() {
    run_at_a_third 9000 ''
}

has_lent() {
    (($(sed -n 's/.*; \([0-9]*\) bytes now lent/\1/p' server.log | tail -n 1) >= $1))
}

# Nothing has been fetched when the server stops, so what is local then has no far copy. Reading
# evicts all of that: first to the slabs granted ahead of need, then to the room that reads free.
# A disk would hide it if either failed.
test_paging_goes_on_while_the_server_is_stopped() {
    start_rdma_server --log debug
    start_job farpage run -m 16M --servers "$SERVER" --server-timeout 10s --spill-dir none \
        --stats stats.json -- ballast 48 write pause:written check pause:checked
    await_pause written
    await "8 MiB of slabs ahead of need" has_lent $(((48 - 16 + 8) * MIB))
    freeze "$SERVER_PID"
    resume written
    await_pause checked
    is_stopped "$SERVER_PID" || fail "the server has run"
    kill -CONT "$SERVER_PID"
    resume checked
    finish_job 0
    expect_rdma
    expect_far_mib 32
    expect_stats stats.json ".pages_written * 4096 >= (48 - 16 + 8) * $MIB"
}

test_a_killed_server() {
    start_rdma_server
    start_job farpage run -m 16M --servers "rdma://$SERVER" --server-timeout 3s -- \
        ballast 24 write pause:written check
    await_pause written
    kill -KILL "$SERVER_PID"
    wait "$SERVER_PID" || true
    expect_end_within 5 written
    expect_one_line "server $SERVER"
}

test_4_plus_2_survives_two_killed() {
    CAPACITY=64M start_pool 6 "$GUEST_ADDRESS"
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy 4+2 --log info \
        --stats stats.json -- churn 16 1
    await_progress 2
    kill_under_load 1 4
    await_progress 4
    finish_churn
    expect_stats stats.json 'all(.servers[]; .transport == "rdma") and .pages_rebuilt > 0'
}

test_a_restarted_server_is_filled_again() {
    CAPACITY=64M start_pool 2 "$GUEST_ADDRESS"
    start_job farpage run -m 16M --servers "$(pool_list)" --redundancy mirror --log info \
        --stats stats.json -- ballast 24 write pause:written check
    await_pause written
    kill_members 0
    start_member 0
    await_return 0
    await_full_redundancy
    kill_members 1
    resume written
    finish_job 0
    expect_rdma
    expect_far_mib 8
}

# usage: within_cgroup DIRECTORY
# Sets LIMITED to the start of a command that runs in that cgroup.
within_cgroup() {
    # shellcheck disable=SC2016 # The other shell expands these.
    LIMITED=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$1")
}

# As under Slurm, the limit sits on a parent of the job's cgroup.
test_a_job_that_its_cgroup_would_kill() {
    local limit=/sys/fs/cgroup/limited
    mkdir -p $limit/job
    echo 64M >$limit/memory.max
    within_cgroup $limit/job
    run_job 137 "${LIMITED[@]}" ballast 96 write check
    expect_text $limit/memory.events '^oom_kill 1$'

    start_rdma_server
    run_job 0 "${LIMITED[@]}" farpage run --servers "$SERVER" --stats stats.json -- \
        ballast 96 write check
    expect_silence
    expect_text $limit/memory.events '^oom_kill 1$'
    expect_rdma
    expect_far_mib 32
}

long_lines() {
    awk -v filler="$(<filler)" '{ print $0 filler }'
}

# With the usual 8 MiB of locked memory, and no privilege but access to the device.
test_a_user_who_is_not_root() {
    local user=(prlimit --memlock=$((8 * MIB)) setpriv --reuid 65534 --regid 65534 --clear-groups)
    cp "$BUILD_DIR"/farpage{,-pager} "$SHIM" .
    chmod -R a+rwX .
    head --bytes 12000 /dev/urandom | base64 --wrap 0 >filler
    shuf --input-range 1000-2499 | long_lines >text
    start_rdma_server

    chmod 600 /dev/userfaultfd
    run_job 125 "${user[@]}" ./farpage run -- true
    expect_one_line "chmod 666 /dev/userfaultfd"
    chmod 666 /dev/userfaultfd
    run_job 0 "${user[@]}" ./farpage run -m 16M --servers "$SERVER" --stats stats.json -- \
        sort --buffer-size=2G text
    expect_silence
    seq 1000 2499 | long_lines | cmp - job.out
    expect_rdma
    expect_far_mib 8
}

run_tests "$@"
