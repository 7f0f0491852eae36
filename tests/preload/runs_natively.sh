#!/bin/bash
# Programs, tools and limits with which a job runs without farpage, and so must with it.
# shellcheck source=compat.sh
source "$(dirname "$0")/compat.sh"

subjects=$PROGRAMS/subjects

# usage: check_fits SCENARIO
check_fits() {
    SCENARIO_NATIVE=1 "$PROGRAMS/fitting" "$1"
    FARPAGE_LOCAL_MEMORY=1G run_job "$PROGRAMS/fitting" "$1"
    [[ ! -s job.log ]] || fail "the job was not silent"
    expect_stats stats.json '.processes > 0 and .faults == 0'
    expect_stats stats.json '.peak_local_bytes >= 32 * 1048576'
}

test_job_that_fits_has_no_registered_range() {
    check_fits own_userfaultfd_takes_any_of_the_heap
}

test_job_that_fits_makes_no_round_trips() {
    check_fits mappings_come_and_go_without_the_pager
}

test_cpython_sees_no_other_thread() {
    check_fits cpython_counts_only_the_programs_threads
}

test_thread_sanitizer_build_is_paged() {
    [[ -x $subjects-tsan ]] || skip "the compiler has no ThreadSanitizer"
    setarch --addr-no-randomize "$subjects-tsan" --list >/dev/null
    run_job setarch --addr-no-randomize "$subjects-tsan" page_and_fork
    expect_paged stats.json
}

test_program_under_valgrind_runs_unpaged() {
    need valgrind
    SCENARIO_NATIVE=1 run_job valgrind --quiet --tool=none "$subjects" fill_twice_the_budget
    expect_text job.log "^farpage: '.*' runs without far memory: it runs under valgrind"
}

# usage: check_workers LIMIT_IN_WARNING COMMAND...
check_workers() {
    SCENARIO_NATIVE=1 "${@:2}" "$subjects" many_workers
    bounded+=("${@:2}")
    run_job "$subjects" many_workers
    expect_text job.log "runs without far memory: .*raise ulimit $1"
    expect_stats stats.json '.processes > 2 and .pages_written > 0'
}

test_more_workers_than_descriptors() {
    check_workers -Hn prlimit --nofile=96
}

test_fork_with_every_descriptor_in_use() {
    run_job "$subjects" fork_with_every_descriptor_in_use
    expect_text job.log "runs without far memory: .*raise ulimit -n"
    expect_paged stats.json
}

# Nothing could see what another thread discards during the fork.
test_fork_beside_other_threads_without_a_page_map() {
    SCENARIO_WITHOUT_PAGE_MAP=1 run_job "$PROGRAMS/fork_races" doubt_over_a_guard_that_comes_and_goes
    expect_text job.log "runs without far memory: it forks while other threads run"
    expect_paged stats.json
}

test_fork_at_the_limit_on_data() {
    expect_quiet_paging "$subjects" fork_at_the_limit_on_data
}

test_fork_in_a_new_network_namespace() {
    run_job "$subjects" fork_in_a_new_network_namespace
    expect_text job.log "runs without far memory: its fork cannot be followed"
    expect_paged stats.json
}

test_remap_while_a_fork_brings_all_back() {
    run_job "$subjects" remap_while_a_fork_brings_all_back
    expect_paged stats.json
}

run_tests "$@"
