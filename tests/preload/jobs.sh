#!/bin/bash
# What shows only from outside a job, and jobs at odd sites.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

subjects=$PROGRAMS/subjects

test_tree_shares_one_budget() {
    expect_quiet_paging "$subjects" share_one_budget
}

# The substitution ends only once nobody holds its pipe.
check_daemon_holds_nothing() {
    local output
    output=$(flock lock "${bounded[@]}" "$@" "$subjects" become_daemon 2>&1)
    [[ ! $output ]] || fail "the job said: $output"
    await "the lock" flock --nonblock lock true
    touch go
    await "the daemon's verdict" test -e intact
}

test_daemon_outlives_the_launcher() {
    check_daemon_holds_nothing farpage run --
}

test_daemon_outlives_the_process_that_started_the_pager() {
    check_daemon_holds_nothing env LD_PRELOAD="$SHIM"
}

test_message_stays_out_of_a_reused_descriptor_2() {
    run_job "$subjects" reuse_descriptor_2 &
    local job=$!
    await "the program" test -e ready
    kill -KILL "$(<pager.pid)"
    touch go
    expect_status 125 wait $job
    [[ ! -s data ]] || fail "the program's file holds: $(<data)"
}

lent_bytes() {
    sed -n 's/.* \([0-9]*\) bytes now lent$/\1/p' server.log | tail -n 1
}

# usage: lends_at_most BYTES
lends_at_most() {
    (($(lent_bytes) <= $1))
}

test_freed_memory_goes_back_to_the_server() {
    start_server --log debug
    run_job "$subjects" give_memory_back &
    local job=$! peak
    await "the program" test -e ready
    peak=$(lent_bytes)
    ((peak >= 128 << 20)) || fail "only $peak bytes were lent"
    touch go
    # Each of the three ways frees a third, so this takes all of them.
    await "slabs to come back" lends_at_most $((peak / 3))
    touch end
    wait $job
}

test_address_sanitizer_build_starts() {
    [[ -x $PROGRAMS/subjects-asan ]] || skip "the compiler has no AddressSanitizer"
    expect_quiet_paging "$PROGRAMS/subjects-asan" page_and_fork
}

# usage: check_warning PROGRAM REASON
check_warning() {
    local starter
    for starter in "sh -c" env; do
        # shellcheck disable=SC2086 # The starter is a command and its flag.
        run_job $starter "$1"
        expect_text job.log "^farpage: '$1' runs without far memory: $2"
    done
}

test_static_program_gets_a_warning() {
    cp "$PROGRAMS/out-of-reach-static" static
    check_warning ./static 'it is statically linked'
}

test_go_program_gets_a_warning() {
    cp "$PROGRAMS/out-of-reach-go" go
    check_warning ./go 'it is a Go program'
}

test_setuid_program_gets_a_warning() {
    ((EUID == 0)) || skip "only root can give a file away"
    install --owner 65534 --mode 4755 /bin/true setuid
    check_warning ./setuid 'it is setuid'
}

test_soft_dirty_bits_are_refused() {
    [[ -e /proc/self/clear_refs ]] || skip "the kernel has no /proc/self/clear_refs"
    run_job "$subjects" reset_soft_dirty_bits
    expect_text job.log '^farpage: .*soft-dirty'
}

# Arguments are a command that runs the rest of its own in the site's conditions.
check_site() {
    start_server
    bounded+=("$@")
    expect_quiet_paging "$subjects" page_and_fork
}

test_long_tmpdir() {
    local directory
    directory=$PWD/$(printf '%0200d/%0200d' 0 0)
    mkdir -p "$directory"
    check_site env TMPDIR="$directory"
}

test_tmpdir_that_cannot_be_written() {
    check_site env TMPDIR=/proc HOME=/proc XDG_RUNTIME_DIR=/proc
}

test_small_file_size_limit() {
    check_site prlimit --fsize=16384
}

test_usual_memlock_limit() {
    local without_capability=()
    ((EUID != 0)) || without_capability=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)
    if [[ $(ulimit -l) == unlimited ]] || (($(ulimit -l) > 8192)); then
        ulimit -l 8192
    fi
    check_site "${without_capability[@]}"
}

# Every other CPU from the second on, where there is one.
test_cpu_set_with_gaps() {
    local cpus
    cpus=$(python3 -c 'import os; c = sorted(os.sched_getaffinity(0)); print(*c[1::2] or c, sep=",")')
    check_site taskset --cpu-list "$cpus"
}

run_tests "$@"
