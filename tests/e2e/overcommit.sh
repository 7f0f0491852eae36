#!/bin/bash
# One allocation of twice the memory that this machine has.
# shellcheck disable=SC2119 # The server needs no arguments.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

write_across_twice_the_machine() {
    [[ $(</proc/sys/vm/overcommit_memory) != 2 ]] || skip "this machine forbids overcommit"
    local kib written_mib=256
    ! is_sanitized || written_mib=64 # Sanitizers are slow.
    kib=$(awk '/^(MemTotal|SwapTotal):/ { sum += $2 } END { print sum }' /proc/meminfo)
    start_server
    run_job 0 farpage run -m $((written_mib / 4))M --servers "$SERVER" --stats stats.json -- \
        ballast --from "$1" --span $((2 * kib / 1024 + 1)) $written_mib write check
    expect_silence
    expect_far_mib $((written_mib * 3 / 4))
}

test_malloc() {
    write_across_twice_the_machine malloc
}

test_mmap() {
    write_across_twice_the_machine mmap
}

test_mprotect() {
    write_across_twice_the_machine mprotect
}

run_tests "$@"
