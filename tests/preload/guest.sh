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
    expect_quiet_paging "$PROGRAMS/remap_races" mapping_passes_through_the_place_of_a_segment
    expect_quiet_paging "$PROGRAMS/held_pages" neighbours_of_held_pages_leave
}

test_reads_through_fuse_direct_io() {
    modprobe fuse
    bounded=(timeout 120) # Mounting takes a capability that the others go without.
    expect_quiet_paging "$PROGRAMS/kernel_holders" fuse_direct_io
}

test_reads_through_kernel_tls() {
    modprobe --all tls gcm ctr ghash-generic
    expect_quiet_paging "$PROGRAMS/kernel_holders" kernel_tls
    expect_quiet_paging "$PROGRAMS/kernel_holders" kernel_tls_waits_in_mid_record
    # What the fork has shared stays meanwhile, which may be warned of.
    run_job "$PROGRAMS/kernel_holders" kernel_tls_waits_across_a_fork
}

# The limit binds only other users than root, who need the device.
test_more_workers_than_room_for_agents() {
    chmod 666 /dev/userfaultfd
    chmod 777 .
    mkdir bin
    cp "$BUILD_DIR"/{farpage,farpage-pager} "$SHIM" "$PROGRAMS/subjects" bin
    bounded+=(setpriv --reuid 54321 --regid 54321 --clear-groups prlimit --nproc=140)
    PATH=$PWD/bin:$PATH run_job bin/subjects many_workers
    expect_text job.log 'runs without far memory: .*raise ulimit -u'
    expect_stats stats.json '.processes > 2 and .pages_written > 0'
}

run_tests "$@"
