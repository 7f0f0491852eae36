#!/bin/bash
# farpage-bench runs, pages, and writes what it promises. Nothing here asserts a speed.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

PATH=$BUILD_DIR/tests/e2e:$PATH
SCRIPTS=$(realpath "$(dirname "$0")/../../bench")
readonly BRIEFLY=(--heap 24M --local 67 --repeats 1 --seconds 50ms --warm-up 50ms)
readonly FILES=(--json out.json --svg out.svg)

# usage: expect_svg_text TEXT
# Parses the plot, so markup that got in by way of TEXT would not be found as text.
expect_svg_text() {
    need python3
    python3 - "$1" <<'END' || fail "out.svg is not a plot that shows '$1'"
import sys
from xml.etree import ElementTree

texts = ElementTree.parse("out.svg").iter("{http://www.w3.org/2000/svg}text")
sys.exit(sys.argv[1] not in "".join(text.text for text in texts))
END
}

# usage: expect_refusal EXTENDED_REGEX ARGUMENT...
expect_refusal() {
    expect_status 125 farpage-bench "${@:2}" 2>refusal
    expect_text refusal "$1"
    (($(wc --lines <refusal) == 1)) || fail "more than one line: $(cat refusal)"
}

test_floor() {
    farpage-bench floor --pages 64 --repeats 2 "${FILES[@]}" >table
    expect_text table '^tcp-fault +[0-9]'
    expect_stats out.json '[.results[] | select(.name | IN("fault", "tcp-fault", "copy-64")) |
        .cost_us | .min > 0 and .min <= .median and .median <= .max and (.samples | length) == 2]
        == [true, true, true]'
    expect_svg_text copy-64
}

test_access_through_the_proxy() {
    farpage-bench access "${BRIEFLY[@]}" --seconds 200ms --patterns zipf-scan --modes write \
        --threads 2 --delay 200us "${FILES[@]}" >table
    expect_text table '^against exact LRU'
    expect_stats out.json '.results[0] | .counters.pages_fetched.median > 0 and
        .lru_misses.median > 0 and .floor == "tcp-fault" and .floor_multiple.median > 0 and
        .pages_verified.median == 6144 and .servers[0].transport == "tcp"'
    expect_svg_text 'zipf-scan write x2'
}

test_every_trial_gets_the_servers_of_a_pipe() {
    start_server --capacity 256M
    farpage-bench access "${BRIEFLY[@]}" --patterns sequential --modes read,write \
        --servers @<(echo "$SERVER slots=4") --json out.json >table
    expect_stats out.json "[.settings.store, .results[].servers[0].address] | unique == [\"$SERVER\"]"
}

test_variables_reach_the_job() {
    FARPAGE_PREFETCH=off farpage-bench access "${BRIEFLY[@]}" --seconds 200ms \
        --patterns sequential --modes read --json out.json >table
    expect_stats out.json '.settings.FARPAGE_PREFETCH == "off" and (.results[0].counters |
        .demand_fetches.median > 0 and .pages_prefetched.median == 0)'
}

# usage: expect_store NAME [FLAG]...
expect_store() {
    farpage-bench access "${BRIEFLY[@]}" --patterns sequential --modes read --json out.json \
        "${@:2}" >table
    expect_stats out.json ".settings.store == \"$1\""
}

need_disk() {
    farpage run --spill-dir /var/tmp -- true || skip "/var/tmp is not on a local disk"
}

test_the_store_is_named_as_it_ran() {
    expect_store memory --spill-dir none
    FARPAGE_SPILL_DIR=none expect_store memory
    expect_store "loopback TCP" --loopback --spill-dir none
    expect_store unused --local 400
    need_disk
    expect_store disk
    FARPAGE_SPILL_DIR=none expect_store disk --spill-dir /var/tmp
    FARPAGE_MEMSERVER_CAPACITY=8M expect_store "loopback TCP and disk" --loopback --heap 48M --local 34
    ulimit -f 4096
    expect_store "disk and memory"
}

test_disk_scan() {
    need_disk
    "$SCRIPTS/experiments/disk-scan" --build "$BUILD_DIR" --heap 48 --local 34 --repeats 2 --seconds 50ms >table
    expect_text table '^scan / disk, % +[0-9]'
    expect_status 125 "$SCRIPTS/experiments/disk-scan" --build "$BUILD_DIR" --dir /dev/shm 2>refusal
    expect_text refusal 'it is in memory'
}

test_every_pattern_natively() {
    farpage-bench access --native --heap 4M --repeats 1 --seconds 10ms --threads 3 --modes write \
        --patterns sequential,backward,strided,interleaved,uniform,zipf,zipf-scan \
        --json out.json >table
    expect_stats out.json '[.results[].pages_verified.median] == [range(7) | 1024]'
}

# Sets WORKER, and HEAP to the address of its heap, once it has started its thread.
find_worker() {
    local subreaper
    read -r subreaper <"/proc/$1/task/$1/children" || [[ $subreaper ]] || return
    read -r WORKER <"/proc/$subreaper/task/$subreaper/children" || [[ $WORKER ]] || return
    grep -q '^Threads:.2$' "/proc/$WORKER/status" || return
    local start end rest
    while IFS='- ' read -r start end rest; do
        [[ $rest == rw-p* ]] && ((16#$end - 16#$start == 5 << 20)) && HEAP=$((16#$start)) && return
    done <"/proc/$WORKER/maps"
    return 1
}

test_a_wrong_byte_fails_the_benchmark() {
    farpage-bench access --native --heap 5M --patterns uniform --modes read --repeats 1 \
        --seconds 60 2>progress &
    local bench=$!
    end_with_test $bench
    await "the worker" find_worker $bench
    printf 'spoilt' | dd of="/proc/$WORKER/mem" bs=1 seek=$((HEAP + 7 * 4096)) conv=notrunc \
        status=none || skip "this user may not write to another process's memory"
    expect_status 125 wait $bench
    expect_text progress "page 7 of the worker's heap holds wrong data"
}

test_sweep_shows_the_command_as_text() {
    local markup='<script>alert("&")</script>'
    farpage-bench sweep --shares 70,10 --repeats 1 --loopback "${FILES[@]}" -- \
        sh -c 'ballast 24 write check' "$markup" $'\xff\x01' >table 2>progress
    expect_text progress 'leaving out 10%'
    expect_stats out.json '[.results[].name] == ["native", "fits", "70%"] and
        .results[1].pages_written.median == 0 and .results[2].pages_fetched.median > 0 and
        .results[2].slowdown.median > 0 and .results[2].pager_cpu_seconds.median > 0'
    expect_svg_text "$markup"
}

# shellcheck disable=SC2016 # The measured shell expands these.
test_sweep_notices_a_difference() {
    local sweep=(farpage-bench sweep --repeats 1 --shares 100 --)
    expect_status 125 "${sweep[@]}" sh -c 'echo "$FARPAGE_LOCAL_MEMORY"' 2>progress
    expect_text progress "at 'fits' the output differed"
    expect_status 125 "${sweep[@]}" sh -c 'test -z "$FARPAGE_LOCAL_MEMORY"' 2>progress
    expect_text progress "at 'fits' the status was 1"
}

test_a_signal_leaves_nothing_running() {
    # shellcheck disable=SC2016 # The measured shell expands these.
    farpage-bench sweep --delay 1ms -- sh -c 'sleep 300 & echo $$ $! >pids; wait' &
    local bench=$! pid
    await "the command" test -s pids
    local started
    read -ra started <<<"$(<pids) $(<"/proc/$bench/task/$bench/children")"
    ((${#started[@]} == 5)) || fail "not a shell, sleep, server, proxy and subreaper: ${started[*]}"
    kill -TERM $bench
    expect_status 143 wait $bench
    for pid in "${started[@]}"; do
        [[ ! -e /proc/$pid ]] || fail "process $pid is still there"
    done
}

# A simulation, so its figures are the same on every machine.
test_policy() {
    farpage-bench policy --heap 128M --local 25 --patterns uniform,zipf,zipf-scan "${FILES[@]}" >table
    expect_text table '^zipf-scan +[0-9]'
    expect_stats out.json '[.results[] | .optimal_misses > 0 and .optimal_misses <= .lru_misses and
        .optimal_misses <= .pages_fetched and .demand_fetches <= .pages_fetched] == [range(3) | true]'
    # A scan flushes an exact LRU's hot set. A pager that let it do so would fetch as much.
    expect_stats out.json '.results[] | select(.name == "zipf-scan") |
        .pages_fetched < 0.9 * .lru_misses'
    expect_svg_text zipf-scan
}

test_codes() {
    farpage-bench codes --chunk 4K --batch 100K --seconds 1ms --repeats 2 "${FILES[@]}" >table
    expect_text table '^8\+2 encode +[0-9]'
    expect_stats out.json '[.results[].cpu_over_bare.samples | length] == [range(8) | 2]'
    if [[ $(ldd "$BUILD_DIR/farpage-bench") == *libJerasure* ]]; then
        expect_stats out.json 'all(.results[]; .cpu_over_jerasure.median > 0)'
    fi
    expect_svg_text 'raid6 decode'
}

test_codes_finds_the_gpu_module_beside_it() {
    local codes=(./farpage-bench codes --codes 10+4 --chunk 4K --batch 100K --seconds 1ms --repeats 1)
    cp "$BUILD_DIR/farpage-bench" .
    "${codes[@]}" >table 2>progress
    expect_text progress 'leaving out the GPU: farpage-cuda.so is not installed'
    cp "$BUILD_DIR/tests/libfarpage/coder/simulated-gpu.so" farpage-cuda.so
    "${codes[@]}" --json out.json >table
    expect_stats out.json '.settings.gpu == "simulated" and
        all(.results[]; .gpu_gb_per_second.median > 0 and .kernel_gb_per_second.median > 0)'
}

# The same seed must put the same calls to both servers, however fast the machine is.
test_queues() {
    farpage-bench queues --rate 2000 --seconds 300ms --simulated-requests 5000 --repeats 1 \
        "${FILES[@]}" >table
    expect_text table '^per-worker / shared +[0-9]'
    expect_stats out.json '.results[0].calls == .results[1].calls and all(.results[:2][];
        .calls.median > 500 and .calls.median < 700 and .slow_calls.median > 0 and
        .quick_p50_us.median > 0 and .all_p999_us.median > 1990)'
    expect_stats out.json '[.results[3:][] | .tail_ratio.median > 1] == [range(5) | true]'
    expect_svg_text heavy-tailed
}

test_bad_input() {
    expect_refusal "--slow '3ms': give from" queues --slow 3ms
    expect_refusal "give a multiple of 64" codes --chunk 100
    expect_refusal "unknown command 'flor'" flor
    expect_refusal "unknown flag '--fast'" floor --fast
    expect_refusal "cannot write 'missing/out.json'" floor --json missing/out.json
    expect_refusal "choose from sequential" access --patterns uniform,zipff
    expect_refusal "--threads '1,0'" access --threads 1,0
    expect_refusal "raise --heap or --local" access --heap 16M
    expect_refusal "leave out --servers" access --loopback --servers 127.0.0.1
    expect_refusal "--native uses no store" access --native --spill-dir none
    expect_refusal "no command to measure" sweep --repeats 1
}

run_tests "$@"
