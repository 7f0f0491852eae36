#!/bin/bash
# A server's encrypted pages are changed, swapped, or rolled back to what it held earlier.
# shellcheck source=servers.sh
source "$(dirname "$0")/servers.sh"

readonly HEAP_MIB=32

# usage: tamper change|swap|restore REDUNDANCY SERVERS
tamper() {
    local earlier=()
    [[ $1 != restore ]] || earlier=(pause:earlier write write)
    start_pool "$3"
    start_pool_job --redundancy "$2" -- \
        ballast $HEAP_MIB write "${earlier[@]}" pause:written check pause:checked check
    if [[ $1 == restore ]]; then
        await_pause earlier
        in_memory_of 0 save
        resume earlier
    fi
    await_pause written
    await_full_redundancy
    in_memory_of 0 "$1"
    resume written
}

# usage: expect_stop ACTION
expect_stop() {
    tamper "$1" none 1
    resume checked
    finish_job 125
    expect_text job.log "^farpage: a page came back corrupt from ${ADDRESSES[0]}"
    ! grep -q check job.out || fail "the program got through its check"
}

holds_nothing() {
    (($(lent_by "$1") == 0))
}

# usage: expect_repair ACTION REDUNDANCY SERVERS VICTIM...
# After repair the job can lose as many other servers as it could at first.
expect_repair() {
    tamper "$1" "$2" "$3"
    await_pause checked
    expect_text job.log "server ${ADDRESSES[0]} has returned corrupt pages"
    await "the server to be left" holds_while_running holds_nothing 0
    await_full_redundancy
    kill_members "${@:4}"
    resume checked
    finish_job 0
    expect_said 1 "has returned corrupt pages"
    expect_far_mib $((HEAP_MIB - 16))
    expect_stats stats.json '.pages_rebuilt > 0 and .pages_repaired > 0'
}

test_changed_pages_stop_the_job() { expect_stop change; }
test_swapped_pages_stop_the_job() { expect_stop swap; }
test_stale_pages_stop_the_job() { expect_stop restore; }

test_a_mirror_repairs_changed_pages() { expect_repair change mirror 3 1; }
test_a_mirror_repairs_swapped_pages() { expect_repair swap mirror 3 1; }
test_a_mirror_repairs_stale_pages() { expect_repair restore mirror 3 1; }

test_4_plus_2_repairs_changed_pages() { expect_repair change 4+2 7 1 2; }
test_4_plus_2_repairs_swapped_pages() { expect_repair swap 4+2 7 1 2; }
test_4_plus_2_repairs_stale_pages() { expect_repair restore 4+2 7 1 2; }

run_tests "$@"
