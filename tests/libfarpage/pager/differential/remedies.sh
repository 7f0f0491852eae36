#!/bin/bash
# Shows that the tests can fail: each builds the pager without one remedy for a race with the
# program, and expects the differential tester to notice.
# shellcheck source=../../../harness/harness.sh
source "$(dirname "$0")/../../../harness/harness.sh"

SOURCE=$(realpath "$(dirname "$0")/../../../..")
readonly SOURCE

# usage: remove FILE TEXT REPLACEMENT
remove() {
    local contents
    [[ $1 == libfarpage/* ]] || fail "$1 is not copied: this would change the real file"
    [[ -d tree ]] || {
        mkdir tree
        # The remedies are all in libfarpage. The rest may change without this test knowing.
        ln -s "$SOURCE"/* tree
        rm tree/libfarpage
        cp -r "$SOURCE/libfarpage" tree
    }
    contents=$(<"tree/$1")
    [[ $contents == *"$2"* ]] || fail "$1 no longer holds: $2"
    printf '%s\n' "${contents//"$2"/"$3"}" >"tree/$1"
}

expect_caught() {
    local seed
    meson setup -Dtests=disabled build tree >log || fail "$(tail log)"
    ninja -C build farpage farpage-pager libfarpage-preload.so >log || fail "$(tail log)"
    for seed in {1..60}; do
        build/farpage run -m 16M -- "$BUILD_DIR/tests/libfarpage/pager/differential/differential-tester" \
            "$seed" 6 200000 "$1" >log 2>&1 && continue
        expect_text log 'WRONG BYTES|holds the only copy'
        echo "caught with seed $seed: $(head -n 1 log)"
        return
    done
    fail "nothing noticed"
}

test_without_cancelling_an_order() {
    remove libfarpage/attach/agent/staging.c 'call->batch->order->cancelled ?' 'false ?'
    expect_caught 0
}

test_without_holding_remaps_aside() {
    remove libfarpage/pager/space/remap.c '    hold(space, held);' '    hold(space, held); remap_settle(space); return false;'
    expect_caught 0
}

test_without_the_test_for_references() {
    remove libfarpage/attach/agent/staging.c '!references_are_absent(' 'false && !references_are_absent('
    expect_caught 0
}

test_without_markers() {
    remove libfarpage/pager/fault/fetcher.c 'layout_forget_unmarked(space, range_of_pages(address, count))' INSTALL_DONE
    expect_caught 0
}

test_without_freezing_a_forking_parent() {
    remove libfarpage/pager/space/layout_events.c 'space->frozen || !move_lock_try' '!move_lock_try'
    expect_caught 300
}

run_tests_without_tracing "$@"
