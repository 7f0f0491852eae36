#!/bin/bash
# What a job takes from its machine beside the budget is counted once, and named.
# shellcheck source=../../../cli/top/watching.sh
source "$(dirname "$0")/../../../cli/top/watching.sh"

PATH=$BUILD_DIR/tests/libfarpage/job/footprint:$PATH

# usage: near KEY MIB
# A jq condition. Beside what a test fills, its processes have a little of their own.
near() {
    echo "(.$1 >= ($2 - 1) * $MIB and .$1 <= ($2 + 6) * $MIB)"
}

# usage: start_holding BUDGET COMMAND...
start_holding() {
    start_job farpage run -m "$1" --stats stats.json -- "${@:2}"
}

have_paused() {
    [[ -f $1.paused ]] && (($(wc -l <"$1.paused") == $2))
}

# usage: await_pauses NAME COUNT
await_pauses() {
    await "$2 processes to reach '$1'" have_paused "$1" "$2"
    local pid
    while read -r pid; do
        end_with_test "$pid"
    done <"$1.paused"
}

await_warning() {
    await "a warning" grep -q 'over its budget' job.log
}

end_holding() {
    resume held
    finish_job 0
}

# usage: expect_named KEY WORDS STEP...
# The steps take 48 MiB of one kind.
expect_named() {
    start_holding 32M holder "${@:3}" pause:held
    await_pause held
    await_sample "$(near "unpaged_$1_bytes" 48)"
    await_warning
    end_holding
    expect_one_line "over its budget of 32 MiB: .* $2, .* 'holder' .process $PROGRAM_PID.$"
    expect_stats stats.json "$(near "peak_unpaged_$1_bytes" 48) and $(near peak_unpaged_bytes 48)
        and .peak_total_bytes > .peak_unpaged_bytes and .peak_pager_bytes > 0"
}

test_each_kind_is_counted_and_named() {
    ulimit -s $((64 << 10))
    expect_named static 'static data' static:48
    expect_named static 'static data' library:48
    expect_named stack stacks stack:48
    expect_named stack stacks thread:48
    expect_named shared 'shared memory' shared:48
    expect_named file 'private copies of file pages' file:48
    expect_named heap 'heap out of reach' inline:48
}

test_beside_a_heap_that_fits_or_is_paged() {
    expect_named static 'static data' heap:16 static:48
    expect_named heap 'heap out of reach' heap:64 inline:48
    expect_stats stats.json '.pages_written > 0'
}

test_a_process_whose_first_thread_has_exited() {
    expect_named static 'static data' retire static:48
}

test_static_data_of_a_program_that_ends_at_once() {
    run_job 0 farpage run -m 32M --stats stats.json -- sh -c 'holder static:48; true'
    expect_one_line "static data, .* 'holder'"
    expect_stats stats.json "$(near peak_unpaged_static_bytes 48)"

    run_job 0 env LD_PRELOAD="$SHIM" FARPAGE_LOCAL_MEMORY=32M FARPAGE_STATS=stats.json \
        holder library:48
    expect_one_line "static data, .* 'holder'"
    expect_stats stats.json "$(near peak_unpaged_static_bytes 48)"
}

test_a_program_without_the_shim_is_counted_and_named_once() {
    start_holding 32M static-holder heap:48 pause:held
    await_pause held
    await_sample "$(near unpaged_heap_bytes 48)"
    end_holding
    expect_one_line 'static-holder. runs without far memory'
}

test_many_small_processes() {
    start_holding 16M holder hide fork:7 heap:5 pause:held
    await_pauses held 8
    await_sample "$(near unpaged_small_process_bytes 40)"
    await_warning
    end_holding
    expect_one_line "small processes, .* 'holder' .process [0-9]+. and [0-9]+ more"
    expect_stats stats.json '.processes == 0'
}

test_a_stopped_process() {
    start_server
    start_job farpage run -m 64M --servers "$SERVER" --stats stats.json -- sh -c '
        ballast 56 write pause:first check &
        until [ -e second ]; do sleep 0.02; done
        until [ -e enough ]; do ballast 32 write check || exit; done; wait $!'
    await_pause first
    local first=$PROGRAM_PID
    freeze "$first"
    : >second
    await_warning
    : >enough
    kill -CONT "$first"
    resume first
    finish_job 0
    expect_one_line "cannot leave while 'ballast' .process $first. is stopped"
    expect_paged stats.json
}

test_what_processes_share_counts_once() {
    start_holding 256M holder static:24 shared:40 fork:3 again share pause:held
    await_pauses held 4
    await_sample "$(near unpaged_static_bytes 24) and $(near unpaged_shared_bytes 40)"
    end_holding
    expect_silence
    expect_stats stats.json "$(near peak_unpaged_bytes 64)"
}

test_a_forks_heap_counts_once_until_it_is_copied() {
    start_holding 256M holder heap:32 fork:3 pause:held
    await_pauses held 4
    await_sample "$(near local_bytes 32) and $(near 'total_bytes - .pager_bytes' 32)"
    end_holding
    expect_stats stats.json ".processes == 4 and $(near peak_local_bytes 32)"

    start_holding 256M holder heap:32 fork:3 again pause:held
    await_pauses held 4
    await_sample "$(near local_bytes 128)"
    end_holding
    expect_silence
    expect_stats stats.json "$(near peak_local_bytes 128)"
}

test_a_paged_fork_keeps_within_the_budget() {
    run_job 0 farpage run -m 32M --stats stats.json -- holder heap:64 fork:2 again
    expect_silence
    expect_paged stats.json
    expect_stats stats.json ".peak_local_bytes <= 32 * $MIB"
}

test_the_embedded_store_is_in_the_total() {
    FARPAGE_SPILL_DIR=none start_holding 16M ballast 64 write pause:held check
    await_pause held
    await_sample ".pager_bytes >= 48 * $MIB and .total_bytes >= 64 * $MIB"
    end_holding
    expect_silence
    expect_paged stats.json
    expect_stats stats.json ".peak_total_bytes >= 64 * $MIB and .peak_unpaged_bytes < 6 * $MIB"
}

test_other_processes_are_not_counted() {
    need_feature top # Now, since a later skip would leave the script running.
    start_holding 32M sh -c 'farpage run -m 256M -- holder static:48 pause:inner &
        until [ -e outer ]; do sleep 0.02; done; holder static:14 pause:held; wait'
    holder static:48 pause:foreign &
    end_with_test $!
    await_pause foreign
    await_pause inner
    : >outer
    await_sample "$(near unpaged_static_bytes 14)"
    resume inner
    end_holding
    expect_silence
    expect_stats stats.json ".peak_unpaged_bytes < 48 * $MIB"
}

test_a_daemon_that_grows_after_the_first_process_has_ended() {
    start_job farpage run -m 256M --stats stats.json --record job.rec -- \
        sh -c 'holder pause:alone static:48 &'
    await_pause alone
    await "the launcher's end" has_ended "$JOB_PID"
    resume alone
    finish_job 0
    farpage report job.rec --json >report.json
    expect_stats stats.json "$(near peak_unpaged_bytes 48)"
    expect_stats report.json ".whole and $(near peak_unpaged_bytes 48)"
}

test_a_process_is_found_among_many_new_ids() {
    start_job farpage run -m 256M --log info -- \
        sh -c 'holder pause:idle; holder shared:48 pause:held'
    await_pause idle
    end_with_test "$(pager_pid)"
    freeze "$(pager_pid)"
    for _ in {1..200}; do (:); done
    resume idle
    await_pause held
    kill -CONT "$(pager_pid)"
    await_sample "$(near unpaged_shared_bytes 48)"
    end_holding
}

# usage: summarise BUDGET STEP...
summarise() {
    need script
    script --quiet --return --command "farpage run -m $1 --record job.rec -- holder ${*:2}" \
        /dev/null >summary </dev/null
    farpage report job.rec >report.txt
    farpage report job.rec --json >report.json
}

test_only_a_job_that_fitted_is_told_so() {
    summarise 32M static:48
    expect_text summary 'about [0-9.]+ MiB of this machine.s memory in all, .*static data: 48'
    expect_text summary 'went over its budget of 32 MiB'
    expect_text report.txt '^Peak unpaged .*static data 48'
    ! grep fitted summary report.txt || fail "it did not fit"
    expect_stats report.json ".verdict == \"unpaged\" and $(near peak_unpaged_static_bytes 48)"

    summarise 256M static:48
    expect_text summary 'fitted its budget of 256 MiB'
    expect_stats report.json ".verdict == \"fits\" and .peak_total_bytes > 48 * $MIB"
}

test_a_recording_without_the_footprint() {
    farpage report "$TESTS_DIR/libfarpage/recording/version-1.rec" --json >report.json
    expect_stats report.json '.whole and .peak_local_bytes > 0 and .peak_total_bytes == null'
}

run_tests "$@"
