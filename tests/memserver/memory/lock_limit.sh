#!/bin/bash
# Whole jobs on a server that may lock only the usual 8 MiB. It runs only inside scripts/guest.
# shellcheck source=../../e2e/job.sh
source "$(dirname "$0")/../../e2e/job.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

start_limited_server() {
    SERVER_HOST=(prlimit --memlock=$((8 * MIB)) setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)
    start_server --listen "$GUEST_ADDRESS:0" --no-auth --capacity 320M "$@"
}

test_it_serves_256_mib_over_rdma() {
    start_limited_server
    JOB_PATIENCE_SECONDS=400
    run_job 0 farpage run -m 16M --servers "rdma://$SERVER" --log info --stats stats.json -- \
        ballast 272 write check
    ! grep 'over TCP' job.log || fail "not all went over RDMA"
    expect_stats stats.json '.servers[0].transport == "rdma" and .server_outages == 0'
    expect_far_mib 256
    expect_text server.log 'keeping at most 4 MiB registered'
    stop_server
}

test_registering_everything_fails_there() {
    start_limited_server --registered-memory 320M
    expect_text server.log 'more than the 4 MiB that may be registered'
    run_job 125 farpage run -m 16M --servers "rdma://$SERVER" --spill-dir none \
        --server-timeout 5s -- ballast 272 write check
    expect_one_line "cannot register more memory for RDMA"
}

run_tests "$@"
