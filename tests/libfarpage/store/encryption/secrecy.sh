#!/bin/bash
# Looks for a program's marker string in its servers' memory and in their traffic.
# shellcheck source=servers.sh
source "$(dirname "$0")/servers.sh"

# No four bytes of it repeat, so LZ4 leaves it as it is.
readonly MARKER=my-secret/Zq7xK2
readonly HEAP_MIB=32

is_capturing_or_has_failed() {
    grep -q 'listening on' tcpdump.log || has_ended "$CAPTURE_PID"
}

# Sets CAPTURE_PID, to nothing if this user may not capture.
start_capture() {
    local address filter=
    need tcpdump
    for address in "${ADDRESSES[@]}"; do
        filter+="${filter:+ or }tcp port ${address##*:}"
    done
    : >tcpdump.log
    tcpdump -i lo -n -p -U -B 131072 -w - "host 127.0.0.1 and ($filter)" >capture 2>tcpdump.log &
    CAPTURE_PID=$!
    end_with_test $CAPTURE_PID
    await tcpdump is_capturing_or_has_failed
    has_ended $CAPTURE_PID || return 0
    expect_text tcpdump.log 'permission|not permitted'
    CAPTURE_PID=
}

has_captured() {
    (($(stat --format %s capture) >= $1))
}

finish_capture() {
    [[ $CAPTURE_PID ]] || skip "only memory was searched: tcpdump needs CAP_NET_RAW"
    await "the capture" has_captured $((HEAP_MIB * MIB / 2))
    kill -TERM "$CAPTURE_PID"
    wait "$CAPTURE_PID"
    grep packets tcpdump.log
}

# usage: expect_marker found|hidden FILE
expect_marker() {
    local count
    count=$(grep --text --count --fixed-strings $MARKER "$2") || (($? == 1))
    echo "$count lines with the marker in $(stat --format %s "$2") bytes of $2"
    if [[ $1 == found ]]; then ((count > 1000)); else ((count == 0)); fi ||
        fail "the marker is not $1 in $2"
}

# usage: start_marked SERVERS [FLAG]...
start_marked() {
    start_pool "$1"
    start_capture
    start_pool_job "${@:2}" -- marked $HEAP_MIB $MARKER
    await_pause written
}

# usage: finish_marked found|hidden INDEX...
finish_marked() {
    local index
    for index in "${@:2}"; do
        in_memory_of "$index" dump
    done >memory
    resume written
    finish_job 0
    expect_output "every page holds"
    expect_far_mib $((HEAP_MIB - 16))
    (($(stat --format %s memory) > (HEAP_MIB - 16) * MIB / 2)) || fail "the dump lacks the slabs"
    expect_marker "$1" memory
    finish_capture
    expect_marker "$1" capture
}

test_the_marker_is_hidden() {
    start_marked 1
    finish_marked hidden 0
}

test_the_marker_is_hidden_without_compression() {
    start_marked 1 --compress off
    finish_marked hidden 0
}

test_the_marker_is_found_with_encryption_off() {
    start_marked 1 --encrypt off
    finish_marked found 0
}

test_the_marker_is_found_with_encryption_and_compression_off() {
    start_marked 1 --encrypt off --compress off
    finish_marked found 0
}

test_parity_compaction_and_repair_keep_the_marker_hidden() {
    start_marked 4 --redundancy 2+1
    kill_members 0
    await_absence 0
    await_full_redundancy
    finish_marked hidden 1 2 3
    expect_stats stats.json '.pages_compacted > 0 and .pages_repaired > 0'
}

test_a_core_dump_of_the_pager_would_hold_no_memory() {
    start_pool 1
    start_pool_job -- ballast 24 write pause:written
    await_pause written
    expect_text "/proc/$(pager_pid)/coredump_filter" '^0+$'
    cmp "/proc/$PROGRAM_PID/coredump_filter" /proc/self/coredump_filter
    resume written
    finish_job 0
}

run_tests "$@"
