#!/usr/bin/env bash
# Regions and hints, with and without the shim.
# shellcheck source=../../harness/harness.sh
source "$(dirname "$0")/../../harness/harness.sh"

USER_PROGRAM=$BUILD_DIR/tests/libfarpage/regions/region-user
[[ $(ldd "$USER_PROGRAM") != *libtsan* ]] ||
    skip "ThreadSanitizer intercepts the agent's calls to libc, and the agent has no TLS"
# What AddressSanitizer's malloc gives is not paged.
SOURCE=malloc
! is_sanitized || SOURCE=region

# usage: alone SCENARIO [SETTING...]
alone() {
    rm -f stats.json
    "$USER_PROGRAM" "$1" region local-memory=32M servers="$SERVER" stats=stats.json "${@:2}"
}

# usage: under_the_shim SCENARIO [SETTING...]
under_the_shim() {
    rm -f stats.json
    farpage run --local-memory 32M --servers "$SERVER" --stats stats.json -- \
        "$USER_PROGRAM" "$1" $SOURCE "${@:2}"
}

test_a_region_is_paged_and_settings_win_over_variables() {
    start_server --capacity 1G
    FARPAGE_LOCAL_MEMORY=1G alone outgrow local-memory=64M local-memory=32M
    expect_paged stats.json
    expect_stats stats.json '.budget_bytes == 32 * 1048576 and (.servers | length) == 1'
}

test_evict_and_prefetch() {
    start_server --capacity 1G
    for way in alone under_the_shim; do
        $way evict
        expect_paged stats.json
        expect_stats stats.json '.pages_evicted == 13 * 256 and .pages_prefetched >= 8 * 256'
    done
    alone evict prefetch=off
}

test_keep_local() {
    start_server --capacity 1G
    for way in alone under_the_shim; do
        $way keep
        expect_paged stats.json
    done
}

test_unaligned_and_unpaged_ranges() {
    start_server --capacity 1G
    alone edges
    under_the_shim edges
}

test_hints_from_threads_change_no_byte() {
    start_server --capacity 1G
    for way in alone under_the_shim; do
        $way threads 2>errors || fail "$(cat errors)"
        [[ ! -s errors ]] || fail "$(cat errors)"
        expect_paged stats.json
    done
}

test_regions_share_the_budget_of_the_heap() {
    start_server --capacity 1G
    under_the_shim share local-memory=1G
    expect_paged stats.json
    expect_stats stats.json '.processes == 1 and .budget_bytes == 32 * 1048576'
}

test_discarded_pages_are_zeros_and_count_no_more() {
    start_server --capacity 1G
    alone discard
    expect_paged stats.json
}

test_fork() {
    start_server --capacity 1G
    alone fork
    expect_paged stats.json
    expect_stats stats.json '.processes == 2'
    under_the_shim snapshot
    expect_paged stats.json
}

test_a_child_can_hint_in_a_process_without_regions() {
    "$USER_PROGRAM" idle region
}

test_failures_are_returned_and_a_later_try_succeeds() {
    start_server --capacity 1G
    export ENDED_SERVER=$SERVER
    local ended=$SERVER_PID
    start_server --capacity 1G
    kill "$ended"
    await "the server's end" has_ended "$ended"
    alone retry 2>errors || fail "$(cat errors)"
    [[ ! -s errors ]] || fail "it wrote: $(cat errors)"
    expect_paged stats.json
}

test_a_kernel_without_the_features() {
    "$BUILD_DIR/tests/e2e/without" uffd-features "$USER_PROGRAM" report region >output
    expect_text output 'lacks userfaultfd features'
}

test_a_dead_pager_ends_the_process() {
    expect_status 125 "$USER_PROGRAM" orphan region local-memory=32M log=info 2>errors &
    await "the pages to leave" test -e evicted
    kill -KILL "$(sed -n 's/.*pager \([0-9]*\) serves.*/\1/p' errors)"
    wait $!
    expect_text errors 'pager has died'
}

test_the_pager_is_found_from_the_library() {
    ! is_sanitized || skip "a sanitizer must be the first library loaded"
    cp -L "$BUILD_DIR/libfarpage.so.0" .
    LD_PRELOAD=$PWD/libfarpage.so.0 "$USER_PROGRAM" report region >output
    expect_text output 'cannot find farpage-pager'
    cp "$BUILD_DIR/farpage-pager" .
    FARPAGE_LOCAL_MEMORY=32M FARPAGE_STATS=stats.json \
        "$BUILD_DIR/tests/libfarpage/regions/region-loader" "$PWD/libfarpage.so.0"
    expect_paged stats.json
}

run_tests "$@"
