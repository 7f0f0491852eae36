#!/bin/bash
# A job on this machine's disk: with no servers, and when they are full, away or not up yet.
# shellcheck source=job.sh
source "$(dirname "$0")/job.sh"

readonly ON_DISK=(farpage run -m 16M --stats stats.json)

[[ $(farpage run -- true 2>&1) != *"stay in this machine's memory"* ]] || skip "this machine has no disk"

expect_spilled_mib() {
    expect_paged stats.json
    expect_stats stats.json ".peak_spilled_bytes >= $1 * $MIB"
}

# usage: find_disk_file
# Sets FILE to the pager's descriptor.
find_disk_file() {
    FILE=$(find "/proc/$(pager_pid)/fd" -lname '*(deleted)' ! -lname '/memfd:*')
    [[ $FILE ]] || fail "the pager has no nameless file"
}

test_the_disk_is_the_default_and_the_job_keeps_to_its_budget() {
    start_job "${ON_DISK[@]}" --log info -- ballast 256 write check pause:checked sample
    await_pause checked
    find_disk_file
    (($(fincore --bytes --noheadings --output RES "$FILE") == 0)) || fail "the file is cached"
    resume checked
    finish_job 0
    expect_spilled_mib 240
    is_sanitized || expect_stats stats.json ".peak_total_bytes <= (16 + 32) * $MIB"
}

test_without_io_uring() {
    run_job 0 without io_uring "${ON_DISK[@]}" --log debug -- ballast 48 write check hop write check
    expect_text job.log 'using plain calls for the disk'
    expect_spilled_mib 32
}

test_pages_that_compress_well_stay_in_the_budget() {
    run_job 0 farpage run -m 64M --stats stats.json -- python3 -c '
pages = [str(i).encode().ljust(4000, b"x") for i in range(50000)]
assert all(int(page.rstrip(b"x")) == i for i, page in enumerate(pages))'
    expect_paged stats.json
    expect_stats stats.json ".peak_far_bytes > 128 * $MIB and .peak_spilled_bytes < 8 * $MIB and
        .peak_compressed_bytes > $MIB and .peak_compressed_bytes <= 16 * $MIB"
}

test_a_known_pattern_is_not_in_the_file() {
    start_job "${ON_DISK[@]}" --log info --compress off -- python3 -c '
import os, time
heap = b"a secret of the job " * (4 << 20)
print(os.getpid(), file=open("full.paused", "w"), flush=True)
time.sleep(100)'
    await_pause full
    find_disk_file
    (($(tr -d '\0' <"$FILE" | wc -c) > 48 * MIB)) || fail "the file holds too little"
    ! grep -aq 'secret of the' "$FILE" || fail "the file shows the job's bytes"
    kill -KILL "$(pager_pid)"
    finish_job 125
}

test_a_directory_that_will_not_do_is_refused() {
    : >file
    run_job 125 farpage run --spill-dir missing -- true
    expect_one_line "--spill-dir .*missing'.*No such file"
    run_job 125 farpage run --spill-dir file -- true
    expect_one_line "--spill-dir .*file'.*Not a directory"
    [[ $(stat --file-system --format %T /dev/shm) == tmpfs ]] || skip "/dev/shm is no tmpfs"
    run_job 125 farpage run --spill-dir /dev/shm -- true
    expect_one_line "--spill-dir .*'/dev/shm'.*in memory"
    TMPDIR=/dev/shm run_job 0 "${ON_DISK[@]}" -- ballast 32 write check
    expect_spilled_mib 16
}

test_with_no_disk_pages_stay_in_memory_after_a_warning() {
    run_job 0 prlimit --fsize=$((MIB / 2)) "${ON_DISK[@]}" -- ballast 32 write check
    expect_one_line "far pages stay in this machine's memory.*ulimit -f"
    expect_stats stats.json ".peak_spilled_bytes == 0 and .peak_compressed_bytes >= 16 * $MIB"
}

test_a_full_disk_overflows_into_memory() {
    run_job 0 prlimit --fsize=$((16 * MIB)) "${ON_DISK[@]}" -- ballast 64 write check write check
    expect_one_line "beyond the budget.*full at 16 MiB.*ulimit -f"
    expect_spilled_mib 14
}

test_gaps_do_not_fill_the_disk() {
    run_job 0 prlimit --fsize=$((64 * MIB)) "${ON_DISK[@]}" -- ballast 56 write scatter scatter check
    expect_silence
    expect_spilled_mib 40
}

test_max_spill_ends_a_job_with_no_servers() {
    run_job 125 "${ON_DISK[@]}" --max-spill 16M -- ballast 64 write check
    expect_one_line "is full at 16 MiB.*--max-spill"
}

test_a_server_that_fills_halfway() {
    start_server --capacity 24M
    run_job 0 "${ON_DISK[@]}" --servers "$SERVER" -- ballast 64 write check scatter check
    expect_one_line "pages go to the disk file .* server $SERVER is full"
    expect_spilled_mib 24
    expect_stats stats.json ".peak_server_bytes >= 20 * $MIB"
}

test_max_far_memory_counts_every_tier() {
    start_server --capacity 8M
    run_job 125 "${ON_DISK[@]}" --servers "$SERVER" --max-far-memory 24M -- ballast 64 write
    expect_text job.log "--max-far-memory of 24 MiB"
}

has_lent_mib() {
    (($(farpage pool status --json "$SERVER" | jq '.servers[0].lent_bytes') >= $1 * MIB))
}

# Sets NEIGHBOUR to a program that holds all of the server.
fill_server() {
    start_server --capacity 64M
    farpage run -m 16M --log quiet --servers "$SERVER" -- ballast 96 write pause:neighbour >/dev/null &
    end_with_test $!
    await "the neighbour" test -s neighbour.paused
    NEIGHBOUR=$(<neighbour.paused)
    end_with_test "$NEIGHBOUR"
    has_lent_mib 64 || fail "the server is not full"
}

has_nothing_on_disk() {
    need_feature top
    farpage top --json | jq --exit-status ".jobs[] | select(.pid == $JOB_PID) | .spilled_bytes <= 131072" \
        >/dev/null
}

test_a_server_that_is_full_from_the_start_gets_the_pages_later() {
    fill_server
    start_job "${ON_DISK[@]}" --servers "$SERVER" -- ballast 48 write pause:written check
    await_pause written
    ! has_nothing_on_disk || fail "no page went to the disk"
    kill "$NEIGHBOUR"
    await "the pages to move" has_nothing_on_disk
    resume written
    finish_job 0
    expect_one_line "pages go to the disk file"
    expect_spilled_mib 32
}

test_with_no_disk_a_job_waits_for_room() {
    fill_server
    start_job "${ON_DISK[@]}" --servers "$SERVER" --spill-dir none -- ballast 48 write check
    sleep 1
    [[ ! -s job.out ]] || fail "the program needed no room"
    kill "$NEIGHBOUR"
    finish_job 0
    expect_paged stats.json
}

test_a_job_that_waits_for_room_can_be_ended() {
    fill_server
    start_job "${ON_DISK[@]}" --servers "$SERVER" --spill-dir none -- ballast 48 write
    await "the job to say so" grep -q "waiting for room.* of at most 30 min.*is full" job.log
    kill -TERM "$JOB_PID"
    JOB_PATIENCE_SECONDS=10 finish_job 143
}

test_a_job_that_waits_for_pages_says_so_and_can_be_ended() {
    start_server
    start_job "${ON_DISK[@]}" --servers "$SERVER" -- ballast 48 write pause:written check
    await_pause written
    freeze "$SERVER_PID"
    resume written
    await "the job to say so" grep -q "waiting for pages on $SERVER.* ends after 30 min" job.log
    kill -TERM "$JOB_PID"
    JOB_PATIENCE_SECONDS=10 finish_job 143
}

test_new_pages_go_to_the_disk_while_the_server_is_away() {
    start_server
    start_job "${ON_DISK[@]}" --servers "$SERVER" -- ballast 64 pause:ready write check
    await_pause ready
    kill -KILL "$SERVER_PID"
    resume ready
    finish_job 0
    expect_spilled_mib 48
}

test_a_job_starts_without_a_dead_server_and_uses_it_later() {
    start_server
    local dead=$SERVER
    stop_server
    run_job 125 farpage run --servers "$dead" -- true
    start_server
    run_job 125 farpage run --servers "$dead,$SERVER" --redundancy mirror -- true
    expect_one_line "cannot reach server $dead.*needs 2 servers"
    start_job "${ON_DISK[@]}" --log info --servers "$dead,$SERVER" -- \
        ballast 96 pause:ready write pause:written check
    await_pause ready
    expect_text job.log "starting without server $dead"
    start_server --listen "$dead"
    await "the job to find it" grep -q "server $dead is back" job.log
    resume ready
    await_pause written
    has_lent_mib 24 || fail "the late server is not used"
    resume written
    finish_job 0
}

test_a_silent_server_holds_up_neither_start_nor_end() {
    start_server
    local silent=$SERVER
    freeze "$SERVER_PID"
    start_server
    JOB_PATIENCE_SECONDS=20 run_job 0 "${ON_DISK[@]}" --servers "$silent,$SERVER" -- ballast 32 write check
    expect_one_line "starting without server $silent"
    expect_paged stats.json
}

run_tests "$@"
