#!/bin/bash
# The user hears when a seccomp filter kills for a call of farpage's, and only then.
# shellcheck source=members.sh
source "$(dirname "$0")/members.sh"

readonly SIGSYS_STATUS=159

# usage: expect_blame CALL
expect_blame() {
    expect_text job.log "^farpage: a seccomp filter killed .* \($1\).*, which farpage made"
}

test_a_call_for_attaching() {
    local call
    for call in clone socket ioctl close_range; do
        run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process $call filter allocate
        expect_blame $call
    done
    run_job $SIGSYS_STATUS "${PRELOADED[@]}" filtered process socket filter allocate
    expect_blame socket
}

test_a_call_that_was_allowed_before() {
    run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process ioctl allocate filter-all allocate
    expect_blame ioctl
    run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process prctl allocate filter fork
    expect_blame prctl
}

test_a_filter_that_a_step_of_a_script_inherits() {
    run_job 0 "${LAUNCHED[@]}" sh -c 'filtered process sigprocmask filter exec true; true'
    expect_blame rt_sigprocmask
}

test_a_filter_that_the_whole_job_inherits() {
    ! is_sanitized || skip "a sanitized pager makes this call too"
    run_job $SIGSYS_STATUS filtered process gettid filter exec "${LAUNCHED[@]}" ballast 24 write
    expect_blame gettid
}

test_a_filter_that_kills_the_pager() {
    run_job 125 filtered process epoll_ctl filter exec "${LAUNCHED[@]}" true
    expect_one_line 'pager.*seccomp filter'
}

test_a_filter_that_kills_only_the_agent() {
    run_job 0 "${LAUNCHED[@]}" filtered thread ioctl filter allocate
    expect_text job.log 'runs without far memory: a seccomp filter'
    expect_blame ioctl
}

test_a_filter_that_kills_the_agent_at_work() {
    run_job 125 "${LAUNCHED[@]}" filtered thread ioctl allocate filter-all allocate pause
    expect_text job.log "^farpage: a seccomp filter has killed farpage's thread"
}

test_the_programs_own_call() {
    local kill
    for kill in process thread; do
        run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered $kill sync filter allocate offend
        expect_silence
        expect_paged stats.json
    done
    run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process sync allocate filter-all allocate offend
    expect_silence
    run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process ioctl filter offend
    expect_silence
    run_job $SIGSYS_STATUS "${LAUNCHED[@]}" filtered process clone allocate filter fork
    expect_silence
}

run_tests "$@"
