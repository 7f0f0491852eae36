#!/bin/bash
# `farpage top` among pagers that are stopped, other users' or too many, and rarer states of servers.
# shellcheck source=watching.sh
source "$(dirname "$0")/watching.sh"

test_a_stopped_pager_is_listed_as_silent() {
    start_job farpage run -m 32M --log info -- ballast 1 pause:idle
    await_pause idle
    end_with_test "$(pager_pid)"
    freeze "$(pager_pid)"
    sample_is ".state == \"silent\" and .pager_pid == $(pager_pid)" || fail "$(cat sample.json)"
    kill -CONT "$(pager_pid)"
    await_sample '.state == "running"'
    resume idle
    finish_job 0
}

test_a_name_that_is_taken_stops_no_job() {
    need strace
    ! is_sanitized || skip "LeakSanitizer does not run under a tracer"
    # A pager's first socket is its job's own.
    run_job 0 strace -f -o trace --seccomp-bpf -e trace=bind -e inject=bind:error=EADDRINUSE:when=2 \
        farpage run -m 32M --stats stats.json -- ballast 48 write check
    expect_text trace 'farpage-top-.*INJECTED'
    expect_text job.log 'will not show this job.*in use'
    expect_paged stats.json
}

test_root_sees_other_users() {
    ((EUID == 0)) || skip "only root can be several users"
    start_impostor stranger
    farpage top --interval 100ms --pid "$JOB_PID" >table
    expect_text table '^ *PID +UID '
    expect_text table "^ *$JOB_PID +60002 .* does not answer"
}

test_too_many_jobs() {
    start_impostor mute 600
    farpage top --json --interval 100ms --pid "$JOB_PID" >sample.json 2>job.log
    expect_stats sample.json '.jobs | length == 512'
    expect_one_line 'only 512 jobs are shown'
    expect_status 1 prlimit --nofile=100 farpage top --pid "$JOB_PID" 2>job.log
    expect_one_line 'raise ulimit -n'
}

test_a_drained_server_and_a_spare() {
    start_pool 4
    start_paging_job --servers "$POOL" --redundancy mirror
    await_sample '.pages_written > 0'
    farpage pool drain "${ADDRESSES[0]}"
    kill_server_of_paging_job 1
    await_sample '[.servers[].health] == ["draining", "lost", "up", "up"] and .degraded == false'
    finish_paging_job
}

test_a_server_that_comes_back_empty() {
    start_server
    start_job farpage run -m 32M --servers "$SERVER" -- ballast 48 write pause:full
    await_pause full
    kill -KILL "$SERVER_PID"
    await_sample '.servers[0].health == "away"'
    start_server --listen "$SERVER"
    await_sample '.servers[0].health == "lost"'
}

run_tests "$@"
