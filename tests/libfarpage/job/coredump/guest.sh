#!/bin/bash
# Runs inside scripts/guest, where core_pattern may be changed and a disk may be filled.
# shellcheck source=crashes.sh
source "$(dirname "$0")/crashes.sh"

[[ ${GUEST_ADDRESS-} ]] || skip "this changes sysctls, so it runs only in the guest"
ulimit -Hc unlimited

set_pattern() {
    echo "$1" >/proc/sys/kernel/core_pattern
    echo "${2:-0}" >/proc/sys/kernel/core_uses_pid
}

# The kernel waits for the handler, which leaves its copy in `handed`.
use_crash_handler() {
    echo 4 >/proc/sys/kernel/core_pipe_limit
    set_pattern "|$(command -v dd) of=$PWD/handed bs=1M conv=sparse"
}

# usage: crash_to_handler STATUS STEP...
crash_to_handler() {
    rm -f handed
    crash "$@"
    expect_one_line "its complete core is '$PWD/$(echo core*)'"
    expect_whole core*
    expect_pages 'right [0-9]+ absent 0 wrong 0' handed
}

use_small_disk() {
    mkdir elsewhere
    mount -t tmpfs -o size=24M none elsewhere
}

test_patterns_that_name_a_file() {
    mkdir -p 'dumps [1]/crasher'
    set_pattern "$PWD/dumps [1]/%e/%E.%h.%t.%s.%i.%%.%z" 1
    crash $ABORTED abort
    expect_whole dumps*/crasher/*
}

test_a_full_disk_leaves_no_zeros() {
    use_small_disk
    set_pattern core
    crash $ABORTED chdir abort
    expect_one_line 'lacks some of its memory: No space'
    expect_part elsewhere/core

    rm elsewhere/core
    use_crash_handler
    crash $ABORTED chdir abort
    expect_one_line 'only a part of its core'
    expect_part elsewhere/core*
    expect_part handed
    umount elsewhere
}

test_gdb_reads_both_cores_of_a_crash_that_goes_to_a_handler() {
    need gdb
    use_crash_handler
    crash_to_handler $SEGFAULTED check-actions scan segv-in-thread
    expect_gdb_to_find_far_value core*
    expect_gdb_to_find_far_value handed
}

test_every_way_to_crash_to_a_handler() {
    use_crash_handler
    crash_to_handler $SEGFAULTED overflow
    crash_to_handler $SEGFAULTED overflow-in-thread
    crash_to_handler $SEGFAULTED raising-handler segv
    crash_to_handler $SEGFAULTED one-shot-handler segv
    crash_to_handler $ABORTED returning-handler abort
    crash_to_handler 0 fork abort
}

test_a_handler_gets_no_zeros_from_a_crash_that_the_shim_cannot_catch() {
    use_crash_handler
    local steps
    for steps in 'block segv' 'check-limit block segv' 'cancel-shell block segv' 'opt-out segv'; do
        # shellcheck disable=SC2086
        crash $SEGFAULTED $steps
        [[ ! -e handed ]] || fail "the handler got a core of: $steps"
        expect_no_core
    done
    crash 0 fork block segv
    [[ ! -e handed ]] || fail "the handler got the child's core"
    crash_to_handler $ABORTED check-limit abort
}

test_a_handler_gets_no_zeros_where_no_core_is_allowed() {
    use_crash_handler
    CORE_KIB=0 crash $ABORTED abort
    expect_no_core
    expect_silence
    expect_pages 'right 0 absent [0-9]+ wrong 0' handed
    rm handed
    crash $ABORTED undumpable abort
    expect_no_core
    [[ ! -e handed ]] || fail "the handler got a core"
}

run_tests "$@"
