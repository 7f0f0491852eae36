#!/bin/bash
# Runs inside scripts/guest, which has an RDMA device, and a kernel that keeps soft-dirty bits.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

test_programs_own_rdma() {
    expect_quiet_paging "$PROGRAMS/own_rdma" registered_pages_stay_where_the_device_sees_them
}

test_boehm_incremental_collector() {
    [[ -x $PROGRAMS/collector ]] || skip "collector was not built, for lack of its library"
    run_job "$PROGRAMS/collector" incremental_collection
    expect_text job.log '^farpage: .*soft-dirty'
}

test_an_older_kernels_remap_events() {
    expect_quiet_paging "$PROGRAMS/memory_calls" mremap_shrinks_back_beside_its_old_neighbour
}

run_tests "$@"
