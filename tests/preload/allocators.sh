#!/bin/bash
# Programs that bring an allocator, or a collector, of their own.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

need_program() {
    [[ -x $PROGRAMS/$1 ]] || skip "$1 was not built, for lack of its library"
}

check_linked() {
    need_program "allocator-$1"
    SCENARIO_ALLOCATOR=$1 expect_quiet_paging "$PROGRAMS/allocator-$1" heap_is_paged
}

check_preloaded() {
    local library list
    need_program "allocator-$1"
    library=$(ldd "$PROGRAMS/allocator-$1" | awk -v name="lib$1" 'index($1, name) { print $3 }')
    for list in "$library:$SHIM" "$SHIM:$library"; do
        SCENARIO_ALLOCATOR=$1 expect_quiet_paging \
            env LD_PRELOAD="$list" "$PROGRAMS/allocator" heap_is_paged
    done
    # With no launcher, the job may have to start from inside the allocator's own set-up.
    SCENARIO_ALLOCATOR=$1 "${bounded[@]}" \
        env LD_PRELOAD="$SHIM:$library" "$PROGRAMS/allocator" heap_is_paged
}

for allocator in jemalloc mimalloc tcmalloc; do
    eval "test_${allocator}_linked() { check_linked $allocator; }"
    eval "test_${allocator}_preloaded() { check_preloaded $allocator; }"
done

test_jemalloc_inside_the_program() {
    check_linked builtin
}

test_glibc() {
    SCENARIO_ALLOCATOR=libc.so expect_quiet_paging "$PROGRAMS/allocator" heap_is_paged
}

test_boehm_incremental_collector() {
    need_program collector
    SCENARIO_NATIVE=1 "${bounded[@]}" "$PROGRAMS/collector" incremental_collection
    run_job "$PROGRAMS/collector" incremental_collection
    expect_paged stats.json
}

run_tests "$@"
