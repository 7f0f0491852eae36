#!/bin/bash
# How a job's pages are made, and where they are kept.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

ADVISED=$(realpath "$(dirname "$0")/advised.py")

# usage: measure_store_on_node_0 [FLAG]...
# Sets PLACED_KIB: the pager's pages that a policy keeps on node 0.
measure_store_on_node_0() {
    start_job farpage run -m 16M --log info --stats stats.json "$@" -- \
        ballast 32 write pause:written check
    await_pause written
    PLACED_KIB=$(awk '$2 ~ /^(bind|prefer):0$/ && match($0, / N0=[0-9]+/) {
        sum += substr($0, RSTART + 4, RLENGTH - 4) * 4 } END { print sum + 0 }' \
        "/proc/$(pager_pid)/numa_maps")
    resume written
    finish_job 0
    expect_far_mib 16
}

test_the_embedded_store_on_a_numa_node() {
    [[ -d /sys/devices/system/node/node0 ]] || skip "this machine shows no NUMA node 0"
    grep -Eqs '^Mems_allowed_list:\s+0\b' /proc/self/status || skip "node 0 is not allowed here"
    [[ $(head -1 /proc/self/numa_maps) == *' default '* ]] || skip "a NUMA policy is inherited"
    # A container's seccomp filter may refuse the calls.
    farpage doctor >findings 2>&1 || true
    ! grep -q 'store-numa-node has no effect' findings || skip "NUMA placement is not allowed here"
    measure_store_on_node_0 --store-numa-node 0
    ((PLACED_KIB >= 12 << 10)) || fail "only $PLACED_KIB KiB are placed on node 0"
    measure_store_on_node_0
    expect_at_most "KiB placed without the flag" "$PLACED_KIB" 0
}

# usage: measure_huge_pages COMMAND...
# Sets HUGE_KIB.
measure_huge_pages() {
    start_job "$@" write pause:written check
    await_pause written
    HUGE_KIB=$(awk '/^AnonHugePages:/ { print $2 }' "/proc/$PROGRAM_PID/smaps_rollup")
    resume written
    finish_job 0
}

huge_page_shortages() {
    grep '^thp_fault_fallback ' /proc/vmstat
}

# usage: expect_native_huge_pages BALLAST_COMMAND...
expect_native_huge_pages() {
    local native shortages
    measure_huge_pages "$@"
    native=$HUGE_KIB
    ((native >= 8 << 10)) || skip "a native program gets too few transparent huge pages here"
    shortages=$(huge_page_shortages)
    measure_huge_pages farpage run -m 256M --stats stats.json -- "$@"
    expect_stats stats.json '.processes == 1 and .faults == 0 and .pages_evicted == 0'
    # The block's alignment decides about one of them.
    ((HUGE_KIB < native - 2048)) || return 0
    [[ $(huge_page_shortages) == "$shortages" ]] || skip "the kernel ran short of huge pages"
    fail "$HUGE_KIB KiB in huge pages, and $native KiB natively"
}

test_a_job_that_fits_keeps_its_huge_pages() {
    expect_native_huge_pages ballast 32 huge
}

test_a_job_that_fits_keeps_the_huge_pages_that_glibc_asks_for() {
    GLIBC_TUNABLES=glibc.malloc.hugetlb=1 expect_native_huge_pages ballast 32
}

test_blocks_that_glibc_advised_are_paged_without_huge_pages() {
    need /usr/bin/python3
    GLIBC_TUNABLES=glibc.malloc.hugetlb=1 run_job 0 farpage run -m 64M --stats stats.json -- \
        /usr/bin/python3 "$ADVISED"
    expect_far_mib 64
}

test_first_touches_are_filled_ahead() {
    run_job 0 farpage run -m 16M --stats stats.json -- ballast 32 write
    expect_stats stats.json '.pages_written > 0 and .pages_zeroed >= 8192'
    expect_stats stats.json '.faults * 4 < .pages_zeroed'
    run_job 0 farpage run -m 16M --prefetch off --stats stats.json -- ballast 32 write
    expect_stats stats.json '.pages_zeroed >= 8192 and .faults >= .pages_zeroed'
}

run_tests "$@"
