#!/bin/bash
# Test suites that others wrote, which must end as they do natively.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

HERE=$(realpath "$(dirname "$0")")
readonly HERE PYTHON=/usr/bin/python3

# usage: cpython_verdicts NAME MODULE [LAUNCHER...]
cpython_verdicts() {
    "${@:3}" "$PYTHON" "$HERE/cpython_verdicts.py" "$2" "$1.verdicts" >"$1.log" 2>&1 ||
        fail "$(tail -n 30 "$1.log")"
}

compare_cpython() {
    "$PYTHON" -c "import test.$1" 2>/dev/null || skip "CPython's test suite is not installed"
    start_server --capacity 2G
    cpython_verdicts native "$1"
    cpython_verdicts paged "$1" farpage run -m 16M --servers "$SERVER" --stats stats.json --
    cut -d' ' -f1 paged.verdicts | sort | uniq -c
    grep -q '^passed' native.verdicts || fail "nothing passed natively"
    diff native.verdicts paged.verdicts || fail "$(tail -n 60 paged.log)"
    expect_paged stats.json
}

test_cpython_mmap() { compare_cpython test_mmap; }
test_cpython_fork1() { compare_cpython test_fork1; }
test_cpython_threading() { compare_cpython test_threading; }
test_cpython_subprocess() { compare_cpython test_subprocess; }
test_cpython_multiprocessing_fork() { compare_cpython test_multiprocessing_fork; }

stress() {
    need stress-ng
    start_server --capacity 2G
    stress-ng --verify --timeout 100 "$@" || fail "it fails natively"
    farpage run -m 16M --servers "$SERVER" --stats stats.json -- \
        env LD_PRELOAD="$BUILD_DIR/tests/programs/libballast.so:$SHIM" \
        stress-ng --verify --timeout 100 --metrics-brief "$@" >log 2>&1 || fail "$(cat log)"
    cat log
    # stress-ng shares a buffer as large as the CPU's cache, and some stressors touch all of it.
    ! grep -v 'does not page shared memory' log | grep -E 'farpage:|fail:|error:' ||
        fail "it complained"
    expect_paged stats.json
    expect_stats stats.json '.processes > 1'
}

test_stress_vm() { stress --vm 2 --vm-bytes 48M --vm-ops 20000; }
test_stress_mmap() { stress --mmap 1 --mmap-bytes 16M --mmap-ops 2; }
test_stress_mremap() { stress --mremap 1 --mremap-bytes 32M --mremap-ops 4; }
test_stress_madvise() { stress --madvise 4 --madvise-ops 40; }
test_stress_malloc() { stress --malloc 2 --malloc-pthreads 2 --malloc-max 2000 --malloc-touch --malloc-ops 10000; }
test_stress_brk() { stress --brk 1 --brk-ops 8000; }
test_stress_fork() { stress --fork 2 --fork-vm --fork-ops 200; }

run_tests_without_tracing "$@"
