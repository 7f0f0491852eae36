#!/bin/bash
# Real programs at a quarter of their native peak, over TCP.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

HERE=$(realpath "$(dirname "$0")")
readonly HERE PEAK_MEMORY=$BUILD_DIR/tests/e2e/peak-memory MIB=$((1 << 20))
readonly PYTHON=/usr/bin/python3

# The command's output must not change, and the whole job must stay within the budget plus an
# allowance.
ALLOWANCE_MIB=64
compare_with_native() {
    local native budget paged
    "$PEAK_MEMORY" native.peak "$@" >native.out
    native=$(<native.peak)
    budget=$((native / 4 / MIB))
    start_server --capacity 2G
    "$PEAK_MEMORY" paged.peak farpage run --local-memory "${budget}M" --servers "$SERVER" \
        --stats stats.json -- "$@" >paged.out
    paged=$(<paged.peak)
    echo "native peak $((native / MIB)) MiB, budget $budget MiB, paged peak $((paged / MIB)) MiB," \
        "$(jq --raw-output '"\(.pages_written) pages written, \(.pages_fetched) fetched"' stats.json)"

    [[ -s native.out ]] || fail "the program printed nothing"
    cmp native.out paged.out || fail "the output differs"
    expect_paged stats.json
    ((paged <= (budget + ALLOWANCE_MIB) * MIB)) ||
        fail "the job took more than its budget plus $ALLOWANCE_MIB MiB"
}

test_numpy() {
    compare_with_native "$PYTHON" "$HERE/arrays.py"
}

test_multiprocessing() {
    compare_with_native "$PYTHON" "$HERE/pool.py"
    expect_stats stats.json '.processes >= 3'
}

test_jvm() {
    need javac
    javac -d . "$HERE/Ledger.java"
    compare_with_native java -Xmx400m -cp . Ledger
}

test_julia() {
    need julia
    # Its system image is static data, which stays local.
    ALLOWANCE_MIB=160 compare_with_native julia --startup-file=no "$HERE/solver.jl"
}

# From 3.12 on it warns of a fork in a process with threads.
test_python_forks_without_a_warning() {
    need python3.12
    farpage run --local-memory 16M --stats stats.json -- python3.12 -c \
        'import os; heap = os.urandom(1 << 26); os.fork() and os.wait()' 2>said
    [[ ! -s said ]] || fail "it said: $(<said)"
    expect_stats stats.json '.processes == 2 and .pages_written > 0'
}

test_node() {
    need node
    compare_with_native node "$HERE/records.js"
}

test_sqlite() {
    need sqlite3
    compare_with_native sqlite3 :memory: ".read $HERE/orders.sql"
}

test_xz() {
    need xz
    seq 1 250000 >numbers
    for copy in {1..12}; do
        echo "copy $copy" && cat numbers
    done >input
    compare_with_native xz --threads=1 --lzma2=preset=1,dict=32MiB --stdout input
}

test_ninja() {
    "$PYTHON" "$HERE/big_sources.py"
    "$PEAK_MEMORY" one.peak cc -O0 -c unit0.c
    (($(<one.peak) > 200 * MIB)) || fail "a compiler takes only $(($(<one.peak) / MIB)) MiB"
    compare_with_native sh -c 'rm -f ./*.o && ninja -j2 >&2 && cksum ./*.o'
}

run_tests_without_tracing "$@"
