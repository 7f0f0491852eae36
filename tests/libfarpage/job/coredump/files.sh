#!/bin/bash
# Cores that the kernel writes to the working directory.
# shellcheck source=crashes.sh
source "$(dirname "$0")/crashes.sh"

[[ $(</proc/sys/kernel/core_pattern) == core* && $(</proc/sys/kernel/core_pattern) != */* ]] ||
    skip "this machine's core_pattern sends cores elsewhere"
[[ $(ulimit -Hc) == unlimited ]] || skip "cores are limited here"

use_server() {
    start_server --capacity 1G
    STORE=(--servers "$SERVER" "$@")
}

test_gdb_prints_a_far_value() {
    need gdb
    use_server --encrypt on
    crash $SEGFAULTED segv
    expect_silence
    expect_gdb_to_find_far_value core*
}

test_a_childs_core_leaves_the_statistics_for_the_end() {
    run_job 0 farpage run -m 16M --stats /dev/stdout -- \
        bash -c 'ulimit -c unlimited; sh -c "kill -ABRT \$\$"; ballast 48 write check >/dev/null'
    expect_paged job.out
}

test_every_way_to_crash() {
    local steps
    for steps in segv-in-thread overflow overflow-in-thread 'raising-handler segv' \
        'one-shot-handler segv'; do
        # shellcheck disable=SC2086
        crash $SEGFAULTED $steps
        expect_whole core*
    done
    crash $ABORTED returning-handler abort
    expect_whole core*
}

test_a_limit_and_a_signal_from_outside() {
    CORE_KIB=0 start_crasher pause
    await_pause crasher
    prlimit --pid "$PROGRAM_PID" --core=unlimited
    kill -QUIT "$PROGRAM_PID"
    wait "$JOB_PID" || true
    expect_whole core*
}

test_pages_on_their_way() {
    use_server
    for _ in {1..8}; do
        crash $ABORTED scan abort
        expect_whole core*
    done
}

# usage: is_waiting_in PID EXTENDED_REGEX
is_waiting_in() {
    grep -Eq "$2" "/proc/$1/wchan"
}

test_a_fetch_that_lands_after_the_dump_has_passed() {
    use_server
    start_crasher prolong-dump pause read
    await_pause crasher
    freeze "$SERVER_PID"
    resume crasher
    await "a fault" is_waiting_in "$PROGRAM_PID" userfault
    kill -ABRT "$PROGRAM_PID"
    until has_ended "$PROGRAM_PID" || [[ $(find . -name 'core*' -size +40M) ]]; do :; done
    kill -CONT "$SERVER_PID"
    finish_job $ABORTED
    expect_whole core*
}

test_a_mapping_that_moves_as_the_process_dies() {
    LOG=info start_crasher pause move-inline
    await_pause crasher
    freeze "$(pager_pid)"
    resume crasher
    await "the event" is_waiting_in "$PROGRAM_PID" userfault
    kill -ABRT "$PROGRAM_PID"
    await "the dump" has_ended "$PROGRAM_PID"
    kill -CONT "$(pager_pid)"
    finish_job $ABORTED
    expect_whole core*
}

test_directory_and_limit_that_changed_at_the_last_moment() {
    mkdir elsewhere
    CORE_KIB=0 crash $ABORTED chdir allow abort
    expect_whole elsewhere/core*
}

test_a_childs_core_is_whole_when_its_parent_sees_the_exit() {
    crash 0 fork abort -- sh -c 'cp core* seen'
    expect_whole seen
}

test_another_processes_core_is_left_alone() {
    CORE_KIB=20480 crash $ABORTED abort
    cp core* before
    start_crasher
    finish_job 0
    cmp core* before
}

test_no_core_where_none_is_allowed() {
    CORE_KIB=0 crash $ABORTED abort
    expect_no_core
    crash $ABORTED undumpable abort
    expect_no_core
    expect_silence
}

test_a_limit_leaves_pages_out_and_shows_no_zeros() {
    local kib
    for kib in 4096 24576; do
        CORE_KIB=$kib crash $ABORTED abort
        expect_part core*
        expect_one_line 'lacks some of its memory: .ulimit -c'
        expect_at_most 'KiB of core' "$(du -k core* | cut -f 1)" $((kib + 64))
    done
}

test_a_lost_server_leaves_pages_out_and_shows_no_zeros() {
    need gdb
    use_server
    start_crasher pause
    await_pause crasher
    freeze "$SERVER_PID"
    kill -ABRT "$PROGRAM_PID"
    await "the dump" has_ended "$PROGRAM_PID"
    kill -KILL "$SERVER_PID"
    wait "$JOB_PID" || true
    expect_part core*
    expect_text job.log 'lacks some of its memory'
    ask_gdb core*
    expect_text gdb.out 'Cannot access memory'
}

is_partly_hidden() {
    read-core core* <where | grep -q 'wrong 0'
}

test_a_pager_that_is_killed_while_it_fills_leaves_no_zeros() {
    use_server
    LOG=info start_crasher pause
    await_pause crasher
    freeze "$SERVER_PID"
    kill -ABRT "$PROGRAM_PID"
    await "the dump" has_ended "$PROGRAM_PID"
    await "the pager to begin" is_partly_hidden
    kill -KILL "$(pager_pid)"
    finish_job 125
    expect_part core*
}

run_tests "$@"
