#!/bin/bash
# farpage doctor on a machine that may be broken and mended, and farpage tune with RDMA.
# It runs only inside scripts/guest.
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=findings.sh
source "$(dirname "$0")/findings.sh"

[[ -e /dev/guest/parameters ]] || fail "run this under scripts/guest"

# The guest has only root, who needs no sudo.
apply_fix() {
    eval "${FIX//sudo /}"
}

# One examination shows all of these, since each takes seconds under emulation.
test_rdma_a_cgroup_and_strict_overcommit() {
    local limit=/sys/fs/cgroup/examined
    mkdir -p $limit/job
    echo 128M >$limit/memory.max
    start_server --listen "$GUEST_ADDRESS:0" --no-auth --capacity 16M
    sysctl -q vm.overcommit_memory=2 vm.overcommit_ratio=400
    run_job 0 sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' $limit/job \
        farpage doctor --json -m 1G --servers "$SERVER" --server-timeout 60s
    expect_finding overcommit warning 'is 2' 'sudo sysctl vm.overcommit_memory=0'
    apply_fix
    expect_text /proc/sys/vm/overcommit_memory '^0$'
    expect_finding rdma ok 'rdma0 port 1, .* is active'
    expect_finding server ok "$SERVER over rdma"
    expect_finding memory warning "of 128 MiB is free under $limit/memory.max.*does not fit"
    [[ $FIX =~ ^export\ FARPAGE_LOCAL_MEMORY=[0-9]{2}M$ ]] || fail "the fix is '$FIX'"
}

test_a_device_that_belongs_to_the_group() {
    local user=(prlimit --memlock=65536 setpriv --reuid nobody --regid 65534)
    copy_parts
    groupadd --force farpage
    chown root:farpage /dev/userfaultfd
    chmod 660 /dev/userfaultfd
    run_job 1 "${user[@]}" --clear-groups ./farpage doctor --json
    expect_finding kernel ok ''
    expect_finding lock-limit warning '64 KiB'
    expect_finding device failure 'Permission denied.*log in again' 'sudo usermod -aG farpage nobody'
    apply_fix
    run_job 125 "${user[@]}" --clear-groups ./farpage run -- true
    expect_one_line 'you are in the group farpage, but this login is not'
    run_job 0 "${user[@]}" --init-groups ./farpage run -- true
}

test_a_device_that_belongs_to_root() {
    copy_parts
    chown root:root /dev/userfaultfd
    chmod 600 /dev/userfaultfd
    run_job 1 setpriv --reuid 65534 --regid 65534 --clear-groups ./farpage doctor --json
    expect_finding device failure 'Permission denied' 'sudo setfacl -m u:65534:rw /dev/userfaultfd'
}

test_a_server_that_may_lock_little() {
    SERVER_HOST=(prlimit --memlock=$((16 * MIB)) setpriv --bounding-set -ipc_lock)
    start_server --listen "$GUEST_ADDRESS:0" --no-auth --capacity 64M
    expect_text server.log 'keeping at most 12 MiB registered'
    run_job 0 farpage doctor --json --servers "rdma://$SERVER" --server-timeout 60s
    expect_finding server ok "$SERVER over rdma"
}

test_rdma_that_cannot_be_used() {
    start_server --capacity 16M
    mv /dev/infiniband/rdma_cm /dev/rdma_cm.away
    run_job 1 farpage doctor --json --servers "rdma://$SERVER" --server-timeout 60s
    mv /dev/rdma_cm.away /dev/infiniband/rdma_cm
    expect_finding rdma warning 'rdma_cm' 'sudo modprobe rdma_ucm'
    expect_finding server failure 'cannot use RDMA' "farpage doctor --servers tcp://$SERVER"
}

# usage: examine_without DIRECTORY...
examine_without() {
    run_job 0 unshare --mount sh -c \
        'for hidden; do mount -t tmpfs none "$hidden" || exit; done; exec farpage doctor --json' - "$@"
}

test_a_container_is_told_apart_from_a_missing_module() {
    examine_without /dev/infiniband
    expect_finding rdma warning 'container' \
        'docker run --network host --device /dev/infiniband --ulimit memlock=-1 IMAGE'
    examine_without /dev/infiniband /sys/class/infiniband_verbs
    expect_finding rdma warning 'does not offer it' 'sudo modprobe ib_uverbs'
}

# Either transport may win under emulation.
test_tune_compares_rdma_with_tcp() {
    local job=(dd if=numbers of=copy bs=20M status=none)
    seq 2500000 >numbers
    start_server --listen "$GUEST_ADDRESS:0" --no-auth --capacity 128M
    farpage run --local-memory 16M --record job.rec -- "${job[@]}"
    farpage tune job.rec --servers "$SERVER" --server-timeout 60s >tuned.sh
    expect_text tuned.sh '(RDMA is faster than TCP|TCP is faster than RDMA) for this job'
    local winner=tcp
    ! grep -q 'RDMA is faster' tuned.sh || winner=rdma
    expect_text tuned.sh "^FARPAGE_SERVERS=$winner://$SERVER$"

    rm copy
    # shellcheck source=/dev/null
    source tuned.sh
    farpage run --server-timeout 60s --stats stats.json -- "${job[@]}"
    expect_paged stats.json
    cmp numbers copy
}

test_linux_6_1() {
    [[ $(uname -r) == 6.1.* ]] || skip "this guest has Linux $(uname -r)"
    copy_parts
    run_job 1 setpriv --reuid 65534 --regid 65534 --clear-groups ./farpage doctor --json
    expect_finding device failure 'Permission denied'
    expect_finding kernel failure '6\.1\..*namely WP_ASYNC, MOVE: boot Linux 6.8' \
        'sudo apt-get install -t bookworm-backports linux-image-amd64'
    run_job 125 ./farpage run -- true
    expect_one_line 'namely WP_ASYNC, MOVE: boot Linux 6.8'
}

run_tests "$@"
